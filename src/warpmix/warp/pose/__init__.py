"""Poses: the position, angle, size and handedness of a specimen."""
