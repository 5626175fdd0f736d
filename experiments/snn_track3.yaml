# Yee and Teo's spiking network on their track 3, a street circuit with hairpins.
extends: snn_track1
env: {track: street-1}
