"""Draws from a table of one variable. `source` drives the `kernel`, which `sweep`s over runs of draws in vectors.

`propose` has the steps of one attempt, which the GPU and the users' own loops in `embedded` share.
"""
