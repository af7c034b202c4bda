"""Judging samplers: an audit of draws, and a comparison of methods."""
