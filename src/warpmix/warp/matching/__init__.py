"""Finding the warp of one image onto another."""
