"""Gymnasium's CarRacing-v3: a JAX twin, and a feature wrapper for the real game."""
