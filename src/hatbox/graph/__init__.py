"""Expression graphs: nodes, the table of operations, rewriting, derivatives and evaluation."""

from hatbox.graph import operations

__all__ = ["operations"]
