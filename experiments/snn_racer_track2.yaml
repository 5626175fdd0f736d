# A spiking driver that overtakes on track 2. It begins as snn_best_track2, with sensors for cars.
extends: snn_racer_track1
start_from: pretrained:snn_best_track2
env: {track: g-track-1}
