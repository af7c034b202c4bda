"""What the user hands to a method, a target and perhaps a proposal, in the one form that the methods need."""
