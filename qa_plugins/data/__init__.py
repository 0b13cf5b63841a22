"""From examples to tensors: tokens, windows, indexers and batches."""
