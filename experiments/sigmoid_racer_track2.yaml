# The sigmoid racer learns track 2 by heart: first its pace, and then to come through the field.
extends: sigmoid_racer_track1
env: {track: g-track-1}
