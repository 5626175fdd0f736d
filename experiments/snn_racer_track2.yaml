# A spiking driver that overtakes on track 2. It begins as snn_best_track2, with sensors for cars.
extends: snn_racer_track1
start_from: pretrained:snn_best_track2
generations: 81
env: {track: g-track-1, ticks: 1600, nearness_range: 0.2}
algorithm: {final_learning_rate: 0.012, schedule_generations: 80}
fitness: {place: -60}
validation: {episodes: 32, every: 80}
stages:
  - {generation: 80, episodes: 1, env: {ticks: 10000, opponents: 6, starts: 1}}
