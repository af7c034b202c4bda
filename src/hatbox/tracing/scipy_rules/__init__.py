"""Rules for SciPy. Each module is named after a subpackage, and is imported when that subpackage is first met."""
