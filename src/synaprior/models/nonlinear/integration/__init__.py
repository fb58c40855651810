"""The parts of the exact reference for nonlinear models. Circuits use none of them."""
