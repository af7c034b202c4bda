"""Symbolic numbers and arrays, and the state of a trace.

A `proxy` is an array of nodes (`layout`), or of pairs of them (`complexes`). It does no arithmetic itself, but passes
each operator to a rule in the `registry`. Rules rest on `conversions`, and on the functions of nodes in `reals`.
Testing a proxy's truth forks the run (`branches`), unless the `facts` about the domain settle the matter. All that
changes during a trace is in its `session`.
"""
