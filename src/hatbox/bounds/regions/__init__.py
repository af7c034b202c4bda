"""The regions in which a `supremum` of a function h is sought: stretches of one variable, and boxes of several."""
