"""Draws on an NVIDIA GPU. Only `sampling` can be imported without the cuda extra."""
