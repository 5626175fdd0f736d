"""The twin of TORCS."""
