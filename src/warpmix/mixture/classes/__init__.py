"""The default classes: many small Gaussians, merged into nested maps."""
