# A spiking driver that overtakes on track 1: sigmoid_racer_track1, converted.
extends: snn_racer
start_from: pretrained:sigmoid_racer_track1
env:
  track: a-speedway
  ticks: 7500
  nearness_range: 0.2
  opponents: 6
  grid_place: 8
  grip_spread: 0.03
  noise_spread: 0
validation: {episodes: 32}
