"""Questions for discrete circuits."""
