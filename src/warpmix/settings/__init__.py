"""Every setting and its default, as pydantic models."""
