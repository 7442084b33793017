"""Many samples with one set of classes: excerpts of all are pooled, fitted, and each is then labelled."""
