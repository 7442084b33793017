"""Readers, the NetCDF store and exports."""
