# A sigmoid driver learns track 1 by heart, alone, with policy gradients.
extends: racer_pace_track3
generations: 800
env: {track: a-speedway}
algorithm: {schedule_generations: 800}
