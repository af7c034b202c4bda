"""Pictures of samplers. They need Matplotlib, which the extra ``plot`` brings."""

from hatbox.plotting.densities import dartboard, envelope
from hatbox.plotting.dimensions import acceptance_by_dimension, corner

__all__ = ["acceptance_by_dimension", "corner", "dartboard", "envelope"]
