# A spiking driver that overtakes on track 1. It begins as snn_best_track1, with sensors for cars.
extends: snn_best_track1
start_from: pretrained:snn_best_track1
generations: 121
population: 96
episodes: 3
env:
  ticks: 2000
  sensors: [angle, track_position, speed, lateral_speed, rays, nearness]
  opponents_deg: [-170, -120, -60, -30, -10, 0, 10, 30, 60, 120, 170]
  nearness_range: 0.1
  clutch: true
  unstuck: true
  stall_ticks: 500
  max_damage: 4000
  opponents: 3
  grid_place: 8
  starts: 8
  grip_spread: 0.03
  noise_spread: 0.5
algorithm:
  name: open_es
  sigma: 0.08
  learning_rate: 0.02
  final_learning_rate: 0.006
  schedule_generations: 120
fitness: {damage: -0.25, place: -80, ticks_off_road: -0.2}
validation: {episodes: 128, every: 20}
stages:  # A whole race at the end, which is then what `evaluate` and reports show.
  - {generation: 120, episodes: 1, env: {ticks: 7500, opponents: 6, starts: 1}}
