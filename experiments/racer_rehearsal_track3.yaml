# racer_traffic learns track 3 by heart.
extends: racer_rehearsal_track2
env: {track: street-1}
