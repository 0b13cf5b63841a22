"""Layers where passage and question meet."""
