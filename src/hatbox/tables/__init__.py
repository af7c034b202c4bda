"""Densities and draws that are read from text files."""
