# The sigmoid driver racer_alone learns to overtake, on any road and through noise.
extends: racer_alone
start_from: pretrained:racer_alone
generations: 600
population: 96
env:
  ticks: 2000
  sensors: [angle, track_position, speed, lateral_speed, rays, nearness]
  opponents_deg: [-170, -120, -70, -40, -20, -10, 0, 10, 20, 40, 70, 120, 170]
  nearness_range: 0.07  # The new inputs are strong, so steps too small to spoil its pace teach it.
  unstuck: true
  stall_ticks: 400
  max_damage: 4000
  opponents: 2
  opponent_spread: 0.5
  noise_spread: 1.3
algorithm:
  sigma: 0.03
  final_sigma: 0.02
  learning_rate: 0.005
  final_learning_rate: 0.002
  schedule_generations: 600
fitness: {damage: -0.15, ticks_off_road: -0.3, place: -40}
stages: []
