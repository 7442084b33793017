"""What warpmix remembers of a results folder: which files it wrote, and from what."""
