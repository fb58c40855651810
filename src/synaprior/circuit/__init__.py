"""Barber and Clark's circuits: the compiler, the kernels, settling and damage."""
