# The sigmoid racer learns track 3 by heart: first its pace, and then to come through the field.
extends: sigmoid_racer_track1
env: {track: street-1}
