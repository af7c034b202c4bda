"""Classic rejection, and the other methods that it is compared with."""
