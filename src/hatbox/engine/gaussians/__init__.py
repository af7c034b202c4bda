"""Drawing from a Gaussian, whole or cut to a box."""
