# Our fastest spiking driver on track 3. It sees only SCR's sensors, and so has no map.
extends: snn_best_track1
generations: 1600
env: {track: street-1}
