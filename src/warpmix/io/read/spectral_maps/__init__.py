"""From the arrays of a file to one cube."""
