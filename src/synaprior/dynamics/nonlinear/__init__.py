"""Dynamics for nonlinear circuits. Start at ``cascade.py``."""
