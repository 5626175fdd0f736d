# A spiking driver for any road. Of TORCS's tracks it meets only the paper's three.
extends: snn_best_track1
generations: 500
population: 96
episodes: 6
env:
  track: [a-speedway, g-track-1, street-1, "generated:1..125"]
  ticks: 4000
  stall_ticks: 250
  max_damage: 300
  grip_spread: 0.1
fitness: {ticks_near_edge: -0.3, finished: 500}
validation: {episodes: 256, every: 20}
stages:
  - {generation: 100, fitness: {ticks_off_road: -1}}
  - {generation: 400, env: {ticks: 10000}}
