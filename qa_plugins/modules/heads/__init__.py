"""Layers that end in start and end scores."""
