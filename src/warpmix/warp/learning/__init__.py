"""Clusters and classifiers of images."""
