"""The TORCS application: drive, serve and race."""
