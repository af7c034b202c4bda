"""Setting up Gaussians, whole or cut to a box. Start reading at `plans`."""
