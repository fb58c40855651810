"""From a model to its wiring, a file for each kind of model."""
