# A sigmoid driver learns track 2 by heart, alone, with policy gradients.
extends: racer_pace_track3
generations: 1600
env: {track: g-track-1}
algorithm: {schedule_generations: 1600}
