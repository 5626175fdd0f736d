"""Reads and writes TORCS's files of tracks and cars."""
