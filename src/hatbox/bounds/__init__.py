"""Bounds on a graph that hold for every real number in a cell."""
