"""Networks in which each variable has a distribution of any expression of its parents."""
