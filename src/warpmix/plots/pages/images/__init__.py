"""The report of a set of images or volumes: a module for each section."""
