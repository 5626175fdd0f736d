"""Proximal policy optimisation: learning from each step of a twin, and not from whole episodes."""
