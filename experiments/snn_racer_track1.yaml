# A spiking driver that overtakes on track 1: sigmoid_racer_track1, converted.
extends: snn_racer
start_from: pretrained:sigmoid_racer_track1
env:
  track: a-speedway
  ticks: 7500
  sensors: [angle, track_position, speed, lateral_speed, rays, nearness, closing]
  nearness_range: 0.1
  opponents: 6
  grid_place: 8
  opponent_spread: 0.1
  opponent_harshness: 1
  grip_spread: 0.02
  noise_spread: 0
controller: {constants: {jump: 0, tau_ms: 500, threshold: 0.28}}
validation: {episodes: 32}
