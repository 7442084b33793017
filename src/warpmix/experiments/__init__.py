"""The experiments of the two sources that are not a plain run on a data set."""
