# A spiking driver that overtakes on track 3. It begins as snn_best_track3, with sensors for cars.
extends: snn_racer_track2
start_from: pretrained:snn_best_track3
env: {track: street-1, starts: 16, noise_spread: 1.2}
stages:
  - {generation: 600, episodes: 1, env: {ticks: 19500, opponents: 6, starts: 1}}
