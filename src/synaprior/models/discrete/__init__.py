"""The discrete probability model: validation, exact inference and fitting. No neurons."""
