"""A copy of the user's function, in a world where everything that it can reach is traceable.

The `rebinder` makes the copy. It puts modules, classes and instances behind `views`, copies data (`containers`), keeps
the labels of pandas' `columns`, and forbids `randomness`. `python_rules` stand for the built-in functions and `math`. A
function with too many paths is recompiled by `merging`.
"""

from hatbox.tracing.rebinding import python_rules

__all__ = ["python_rules"]
