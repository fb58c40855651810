"""The compiler for nonlinear models."""
