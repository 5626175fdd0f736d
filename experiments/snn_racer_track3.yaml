# A spiking driver that overtakes on track 3: sigmoid_racer_track3, converted.
extends: snn_racer_track1
start_from: pretrained:sigmoid_racer_track3
env: {track: street-1, ticks: 19500}
