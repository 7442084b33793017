"""One module for each file format, which lists a file's arrays."""
