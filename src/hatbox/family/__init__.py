"""Families of densities, with different parameters for every draw.

`model` traces a family. `terms`, `forms`, `slopes`, `standard` and `coordinates` rewrite it, and `routines` turns the
result into code for the kernels. `tangents` and `bisection` build hats, `shelves` keeps those of bisection, and `hats`
draws under either kind. `general` takes the rows that they cannot. `paths` puts them in order, and `rows` runs them.
"""

from hatbox.family.family import Family

__all__ = ["Family"]
