"""The ways to run a wiring, the rules for stopping, and the kernels."""
