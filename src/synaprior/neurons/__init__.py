"""Neuron types, their tuning and their decoders. No probability."""
