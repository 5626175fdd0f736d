# snn_best_track3, taught to stand the championship's sensor noise.
extends: snn_best_track3
start_from: pretrained:snn_best_track3
generations: 240
episodes: 2
env: {ticks: 4700, noise_spread: 1.5, grip_spread: 0.02, sensor_noise: 0}
algorithm:
  name: open_es
  sigma: 0.03
  learning_rate: 0.01
  final_learning_rate: 0.002
  schedule_generations: 240
fitness: {ticks_off_road: -1}
stages:
  - {generation: 220, env: {ticks: 10000}}
