"""The bridge to real TORCS, and readers of its tracks and cars."""
