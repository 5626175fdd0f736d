# racer_pace learns to come through the field on the paper's three tracks.
extends: racer_pace
start_from: pretrained:racer_pace
generations: 1300
env:
  sensors: [angle, track_position, speed, lateral_speed, rays, nearness, closing]
  opponents_deg: [-170, -120, -70, -40, -20, -10, 0, 10, 20, 40, 70, 120, 170]
  nearness_range: 0.1  # The new inputs are strong, so steps too small to spoil its pace teach it.
  unstuck: true
  stall_ticks: 400
  max_damage: 4000
  opponents: 3
  grid_place: 8
  opponent_pace: 1.03
  opponent_spread: 0.1
  opponent_harshness: 1
algorithm:
  sigma: 0.035
  final_sigma: 0.025
  learning_rate: 0.005
  final_learning_rate: 0.0012
  schedule_generations: 2200
fitness: {damage: -0.25, ticks_off_road: -0.2, place: -60}
validation: {episodes: 384, every: 100}
