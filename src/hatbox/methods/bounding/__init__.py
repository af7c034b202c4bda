"""Bounds on what a method derives from its densities, such as f / g: suprema, and quick tests of darts."""
