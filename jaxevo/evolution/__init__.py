"""Search algorithms, one a file, behind init, ask and tell."""
