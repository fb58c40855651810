"""Tuned cells that follow a stream, through one weight matrix from each row to the next."""
