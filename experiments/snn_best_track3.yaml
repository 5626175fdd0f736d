# Our fastest spiking driver on track 3. It sees only SCR's sensors, and so has no map.
extends: snn_best_track1
generations: 1800
env: {track: street-1}
stages:
  - {generation: 250, env: {ticks: 10000}, fitness: {ticks_off_road: -1}}
  - {generation: 1600, episodes: 4}  # one episode rewards taking risks
