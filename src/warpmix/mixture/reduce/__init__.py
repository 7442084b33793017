"""From spectra to a few features."""
