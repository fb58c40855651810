"""An experiment over a grid of settings and seeds, into one tidy table."""
