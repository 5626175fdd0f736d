# A spiking driver that overtakes on track 2: sigmoid_racer_track2, converted.
extends: snn_racer_track3
start_from: pretrained:sigmoid_racer_track2
env: {track: g-track-1, ticks: 10000, opponent_pace: 0.98, opponent_experts: 0.4}
