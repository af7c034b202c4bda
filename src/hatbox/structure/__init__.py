"""Densities of several variables: independent blocks, Gaussians and small lattices, before boxes are tried."""

from hatbox.structure.choice import plan_joint

__all__ = ["plan_joint"]
