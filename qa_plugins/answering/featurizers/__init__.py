"""Turn a window into the arrays that a network reads."""
