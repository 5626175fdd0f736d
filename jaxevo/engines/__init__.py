"""Engines run one loop for many individuals. They know nothing about cars or neurons."""
