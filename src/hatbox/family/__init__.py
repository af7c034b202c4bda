"""Families of densities, with different parameters for every draw.

`model` traces a family, and `terms`, `forms` and `coordinates` rewrite it. `spans`, `enclosing` and `routines` compile
it to interval arithmetic. `tangents`, `boxes` and `bisection` build `hats` from that, and `general` takes what they
cannot. `paths` puts them in order, and `rows` runs them.
"""

from hatbox.family.family import Family

__all__ = ["Family"]
