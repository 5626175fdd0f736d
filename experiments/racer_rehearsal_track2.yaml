# racer_traffic learns track 2 by heart. Behind other cars it has forgotten how to drive alone.
extends: racer_traffic
start_from: pretrained:racer_traffic
generations: 1300
env: {track: g-track-1, opponents: 0, grid_place: null}
algorithm:
  sigma: 0.04
  final_sigma: 0.02
  learning_rate: 0.005
  final_learning_rate: 0.001
  schedule_generations: 1300
fitness: {place: 0}
validation: {episodes: 384, every: 50}
stages:  # Alone, small gains in pace show. In traffic, each generation starts from every place.
  - {generation: 200, env: {opponents: 2}, fitness: {place: -60}}
  - {generation: 500, env: {opponents: 0}, fitness: {place: 0}}
  - {generation: 580, env: {opponents: 2}, fitness: {place: -60}}
  - {generation: 880, env: {opponents: 0}, fitness: {place: 0}}
  - {generation: 940, env: {opponents: 2, ticks: 2000}, fitness: {place: -60}}
