"""Models of how the classes' proportions vary over the map."""
