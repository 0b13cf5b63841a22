"""What runs a network for a Reader: windows in, logits out."""
