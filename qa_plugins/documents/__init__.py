"""Text from files, its passages, and the index that searches them."""
