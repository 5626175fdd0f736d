# A spiking driver that overtakes on track 2. It begins as snn_best_track2, with sensors for cars.
extends: snn_racer_track1
start_from: pretrained:snn_best_track2
generations: 601
episodes: 4
env: {track: g-track-1, ticks: 1600, nearness_range: 0.2}
algorithm: {schedule_generations: 600}
fitness: {place: -60}
stages:
  - {generation: 600, episodes: 1, env: {ticks: 10000, opponents: 6, starts: 1}}
