"""TokenEmbedders, and the TextFieldEmbedder that joins them."""
