# racer_pace_track1 learns to pass and to lap. On the oval, TORCS's robots take the bends up to
# 100 km/h slower than it does, and some start late.
extends: sigmoid_racer_track3
start_from: pretrained:racer_pace_track1
generations: 1000
env: {track: a-speedway, ticks: 3000, opponents: 4, opponent_pace: 0.8, opponent_spread: 0.7}
algorithm: {schedule_generations: 1000}
fitness: {damage: -0.4, place: -60}
stages:
  - {generation: 250, fitness: {damage: -1}}
