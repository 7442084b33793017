"""Formats of pictures and volumes."""
