"""Dynamics for linear-Gaussian circuits. Start at ``predictive.py``."""
