"""Self-contained HTML pages that show a result and say how to repeat it."""
