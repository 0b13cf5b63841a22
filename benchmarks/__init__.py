"""Speed and memory, beside the peers. `make bench DATA=FILE` runs them."""
