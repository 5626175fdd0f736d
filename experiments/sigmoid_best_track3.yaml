# The sigmoid driver racer_alone learns track 3 by heart: first its pace, and then through noise.
extends: racer_alone
start_from: pretrained:racer_alone
generations: 1500
episodes: 2
env: {track: street-1, starts: 32, grip_spread: 0.02, max_damage: 1000}
algorithm:
  sigma: 0.06
  final_sigma: 0.02
  learning_rate: 0.015
  final_learning_rate: 0.002
  schedule_generations: 1500
fitness: {damage: -0.1, ticks_off_road: -0.1}
stages:
  - {generation: 700, env: {noise_spread: 1.4}, fitness: {damage: -0.2, ticks_off_road: -0.3}}
