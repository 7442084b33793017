"""The one exception that users are meant to see."""

PREFIX = "warpmix: "
"""Starts each line that warpmix itself writes to a terminal."""


class InputError(ValueError):
    """A file, array or setting that cannot be used. The message gives the cause and the remedy."""
