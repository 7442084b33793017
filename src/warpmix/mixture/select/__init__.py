"""Fitting many models, and choosing one."""
