"""The reports of a cube and of many samples: a module for each section."""
