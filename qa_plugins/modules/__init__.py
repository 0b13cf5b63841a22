"""Tensors in, tensors out. Masks are boolean, and True for a real token."""
