"""The compiler for discrete networks."""
