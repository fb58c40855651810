"""An observer that is written as equations, as an account of estimates and choices."""
