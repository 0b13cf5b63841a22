"""Thin subcommands of `allennlp`."""
