"""From a Python function to an expression graph.

`density` is the entry. It runs a copy of the function (`rebinding`) on symbolic numbers (`proxy`), once for each way
through its branches (`branches`), with library calls replaced by rules (`standins`), and compares the result with the
real function (`verification`).
"""
