# racer_rehearsal_track3 learns to pass sooner.
extends: sigmoid_racer_track2
start_from: pretrained:racer_rehearsal_track3
generations: 2100
env: {track: street-1}
algorithm: {schedule_generations: 2100}
