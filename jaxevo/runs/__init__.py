"""Training, checkpoints, loading and evaluation."""
