# Yee and Teo's spiking network on their track 2, a short road course.
extends: snn_track1
env: {track: g-track-1}
