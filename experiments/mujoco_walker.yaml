# MuJoCo's walker learns to get up and run with policy gradients.
extends: mujoco_cheetah
generations: 11000
env: {id: WalkerRun, ticks: 400, options: {sim_dt: 0.0125}}
controller: {hidden: [128, 64], init_scale: 0.25}
algorithm:
  hold: 1
  sigma: 1
  final_sigma: 0.2
  learning_rate: 0.003
  schedule_generations: 11000
  discount: 0.99
  trace: 0.9
validation: {episodes: 64, every: 500}
stages:  # Coarse physics costs less. The last stage is the task as published.
  - {generation: 1200, env: {options: {}}}
  - {generation: 8500, env: {ticks: 1000}}
