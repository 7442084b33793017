"""Gaussian mixtures and their EM."""
