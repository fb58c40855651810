"""Dynamics for discrete circuits. Start at ``propagation.py``."""
