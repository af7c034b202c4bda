"""Expression graphs: nodes, the table of operations, rewriting, derivatives and evaluation."""
