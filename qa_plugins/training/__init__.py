"""Training that survives being killed, on one device or many."""
