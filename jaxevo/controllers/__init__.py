"""Controllers: functions from observations to actions, with weights to evolve."""
