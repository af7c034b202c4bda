"""Hats and squeezes over a whole domain, and the tables cut from them."""
