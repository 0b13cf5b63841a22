"""Seq2SeqEncoders."""
