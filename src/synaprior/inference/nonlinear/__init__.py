"""Questions for nonlinear circuits."""
