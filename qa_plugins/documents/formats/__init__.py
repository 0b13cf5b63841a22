"""One module for each kind of file. Each gives `blocks(stream)`, and is imported when needed."""
