"""Compiled loops: the decorator, and vector arithmetic."""
