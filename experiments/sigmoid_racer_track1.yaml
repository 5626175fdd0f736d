# The sigmoid racer learns track 1 by heart: first its pace, and then to come through the field.
extends: sigmoid_racer
start_from: pretrained:sigmoid_racer
generations: 1000
episodes: 2
env:
  track: a-speedway
  ticks: 2500
  nearness_range: 0.2
  opponents: 1
  starts: 16
  grip_spread: 0.03
  noise_spread: 0
algorithm:
  sigma: 0.07
  final_sigma: 0.03
  learning_rate: 0.015
  final_learning_rate: 0.003
  schedule_generations: 1000
fitness: {damage: -0.25, ticks_off_road: -0.2, place: -60}
validation: {episodes: 128}
stages:
  - {generation: 600, episodes: 3, env: {ticks: 2000, opponents: 3, grid_place: 8}}
