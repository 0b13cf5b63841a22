"""Registrable ways to vary training examples."""
