"""Expression graphs: nodes, the table of operations, rewriting, derivatives and evaluation."""

from hatbox.graph import operations, special

__all__ = ["operations", "special"]
