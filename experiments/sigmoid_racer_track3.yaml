# racer_pace_track3 learns to come through the field.
extends: racer_pace_track3
start_from: pretrained:racer_pace_track3
generations: 5200
population: 1024
env:
  ticks: 3500
  sensors: [angle, track_position, speed, lateral_speed, rays, nearness, closing]
  opponents_deg: [-170, -140, -110, -80, -60, -40, -30, -20, -10, 0, 10, 20, 30, 40, 60, 80, 110, 140, 170]
  nearness_range: 0.4
  opponents: 3
  grid_place: 8
  opponent_pace: 1.03
  opponent_harshness: 1
  opponent_whims: 1
  opponent_experts: 0.5
algorithm:
  epochs: 2
  sigma: 0.2
  final_sigma: 0.08
  learning_rate: 0.0005
  final_learning_rate: 0.00002
  schedule_generations: 5200
  warmup: 20
fitness: {damage: -0.25, place: -100}
validation: {episodes: 384, every: 200}
stages:  # It learns to pass before damage costs much. The first bends of a real race are crowded.
  - {generation: 800, fitness: {damage: -0.4}}
  - {generation: 4400, env: {opponents: 5, starts: 8}}
