"""TokenIndexers that produce arrays."""
