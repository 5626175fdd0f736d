"""Genomes in, measures out: episodes in a twin or a real simulator, and their fitness."""
