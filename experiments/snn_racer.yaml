# A spiking driver for any road, in traffic and through noise. It begins as snn_generalist.
extends: snn_racer_track3
start_from: pretrained:snn_generalist
population: 64
episodes: 6
env:
  track: [a-speedway, g-track-1, street-1, "generated:1..125"]
  opponents: 2
  opponent_pace: 0.93
  grip_spread: 0.05
  noise_spread: 1.3
fitness: {place: -40}
