"""How a training goes: learners, the loop, champions, progress and launching."""
