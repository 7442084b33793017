"""From a user's files to images, cubes and maps."""
