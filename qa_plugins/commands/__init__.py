"""Thin commands, for `qa` and `allennlp`."""
