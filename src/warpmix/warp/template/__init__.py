"""The mean of many warped images."""
