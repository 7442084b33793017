"""From a cube as it was read to clean spectra."""
