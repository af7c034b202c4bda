"""Envelopes in several dimensions: boxes, each with a hat whose logarithm is a plane."""
