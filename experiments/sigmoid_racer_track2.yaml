# racer_pace_track2 learns to come through the field.
extends: sigmoid_racer_track3
start_from: pretrained:racer_pace_track2
generations: 1900
env: {track: g-track-1, ticks: 2500, opponent_pace: 0.98, opponent_experts: 0.4}
algorithm: {schedule_generations: 1900}
fitness: {damage: -0.3, place: -60}
stages:
  - {generation: 400, fitness: {damage: -0.7}}
  - {generation: 1500, env: {opponents: 5, starts: 8}}
