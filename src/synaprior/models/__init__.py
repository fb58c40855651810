"""What is believed, and its exact reference, a package for each kind of model. No neurons."""
