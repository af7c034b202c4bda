"""Changes of variables, and narrower limits, that make a density easier to bound. Start reading at `chart`."""
