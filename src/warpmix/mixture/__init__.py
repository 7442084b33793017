"""Segmentation by spatialised Gaussian mixtures, after Cohen and Le Pennec."""
