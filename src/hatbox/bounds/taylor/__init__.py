"""First-order Taylor models of a graph on boxes. Start reading at `model`."""
