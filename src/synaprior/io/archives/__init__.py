"""Saving and loading: an ``.npz`` of plain arrays with a versioned JSON header. No pickles."""
