"""What is on disk: run folders, checkpoints, and `Run`, which opens them."""
