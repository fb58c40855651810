"""Checks, limits, names, progress, parallel work and kernel compilation."""
