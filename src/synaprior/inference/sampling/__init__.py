"""Drawing from a circuit of any kind, and judging the draws."""
