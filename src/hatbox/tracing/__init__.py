"""From a Python function, a formula or a SciPy distribution to an expression graph.

`density` is the entry. It finds out how the function is called (`calling`), runs it on symbolic numbers (`tracer`),
and compares the graph with the real function (`verification`). Text becomes a function in `parsing` and `formula`.

The machinery is in four packages, each of which imports only from those above it here.

=============  ====================================================================================
`symbolic`     The numbers and arrays on which the function runs, and the state of a trace
`numpy_rules`  What NumPy's functions, and so Python's operators, do to them
`rebinding`    The copy of the function, whose calls of libraries are diverted to rules
`scipy_rules`  What SciPy's functions and objects do to them
=============  ====================================================================================
"""
