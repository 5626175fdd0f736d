"""Runs real TORCS, and talks to our robot in it."""
