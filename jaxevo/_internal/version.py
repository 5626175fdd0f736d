"""The release. It is not read from pip's records, since a cluster may run a clone uninstalled."""

__version__ = "0.2.0"
