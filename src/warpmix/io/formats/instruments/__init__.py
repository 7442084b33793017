"""Formats of spectrometers and microscopes."""
