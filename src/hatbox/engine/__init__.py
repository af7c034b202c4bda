"""Random bits, the draw kernels, and the code that runs them."""
