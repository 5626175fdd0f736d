"""Plumbing that knows nothing of evolution."""
