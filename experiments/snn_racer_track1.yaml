# A spiking driver that overtakes on track 1: sigmoid_racer_track1, converted.
extends: snn_racer_track3
start_from: pretrained:sigmoid_racer_track1
env: {track: a-speedway, ticks: 7500, opponent_pace: 0.8, opponent_spread: 0.7}
