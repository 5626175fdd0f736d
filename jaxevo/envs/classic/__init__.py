"""The small tasks on which papers compare ways to evolve networks."""
