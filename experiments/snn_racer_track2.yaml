# A spiking driver that overtakes on track 2. It begins as snn_best_track2, with sensors for cars.
extends: snn_racer_track1
start_from: pretrained:snn_best_track2
generations: 401
env: {track: g-track-1, ticks: 1600, nearness_range: 0.2}
algorithm: {schedule_generations: 400}
fitness: {place: -60}
stages:
  - {generation: 400, episodes: 1, env: {ticks: 10000, opponents: 6, starts: 1}}
