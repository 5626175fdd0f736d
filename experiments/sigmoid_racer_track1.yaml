# racer_traffic learns track 1 by heart. There, some of TORCS's robots start late or lap slowly.
extends: racer_rehearsal_track2
generations: 800
env: {track: a-speedway, opponent_spread: 0.85}
algorithm: {schedule_generations: 800}
validation: {episodes: 768}
stages:
  - {generation: 80, env: {opponents: 2}, fitness: {place: -60}}
