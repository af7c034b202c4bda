"""Rules for NumPy's functions. Importing the package registers them all."""

from hatbox.tracing.numpy_rules import elementwise, indexing, linalg, linear_maps, reductions, shapes, tables

__all__ = ["elementwise", "indexing", "linalg", "linear_maps", "reductions", "shapes", "tables"]
