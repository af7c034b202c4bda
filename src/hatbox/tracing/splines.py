"""Rules for SciPy."""
