"""Batched neuroevolution of spiking and sigmoid racing controllers in JAX."""
