"""Experiments: their schema, their files, `key=value` words, and components by name."""
