"""Drawing from a table of boxes. Start reading at `source`."""
