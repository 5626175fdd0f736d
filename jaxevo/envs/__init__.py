"""Environments: a twin in JAX, the real simulator behind it, or both."""
