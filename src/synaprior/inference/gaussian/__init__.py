"""Questions for linear-Gaussian circuits."""
