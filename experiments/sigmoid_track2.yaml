# Yee and Teo's sigmoid network on their track 2, a short road course.
extends: sigmoid_track1
env: {track: g-track-1}
