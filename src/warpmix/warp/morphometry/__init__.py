"""Measurements of shape on a template."""
