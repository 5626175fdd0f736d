# racer_rehearsal_track2 learns to pass sooner, since a place is now worth twice as much.
extends: racer_rehearsal_track2
start_from: pretrained:racer_rehearsal_track2
generations: 1200
env: {opponents: 2, ticks: 2000, opponent_pace: 1.05}
algorithm:
  sigma: 0.035
  learning_rate: 0.003
  final_learning_rate: 0.0007
  schedule_generations: 1200
fitness: {damage: -0.22, place: -120}
validation: {episodes: 768, every: 100}
stages: []
