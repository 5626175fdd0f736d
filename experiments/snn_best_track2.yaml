# Our fastest spiking driver on track 2. It sees only SCR's sensors, and so has no map.
extends: snn_best_track1
generations: 600
env: {track: g-track-1}
