"""Families of densities, with different parameters for every draw.

`model` traces a family. `terms`, `forms`, `slopes`, `standard` and `coordinates` rewrite it, and `routines` turns the
result into code for the kernels. `tangents` builds a hat of two pieces, and `bisection` one of many, which `piecewise`
uses for one row and `tables` for a box of them. `hats` makes the attempts under either kind, and `general` takes the
rows that none of these can. `paths` puts them in order, and `rows` runs them.
"""

from hatbox.family.family import Family

__all__ = ["Family"]
