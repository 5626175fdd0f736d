# Yee and Teo's sigmoid network on their track 3, a street circuit with hairpins.
extends: sigmoid_track1
env: {track: street-1}
