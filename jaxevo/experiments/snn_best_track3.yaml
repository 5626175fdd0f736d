# Our fastest spiking driver on track 3. It sees only SCR's sensors, and so has no map.
extends: snn_best_track1
generations: 900
population: 256
env: {track: street-1, grip_spread: 0.025, sensor_noise: 0.001}
controller: {hidden: [16]}
stages:
  - {generation: 200, fitness: {ticks_off_road: -0.5}}
  - {generation: 740, episodes: 3, env: {ticks: 10000}, fitness: {ticks_off_road: -1}}
