"""The public functions that join the readers to the two branches."""
