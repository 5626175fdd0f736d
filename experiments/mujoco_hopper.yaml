# MuJoCo's hopper learns to get up and hop.
extends: mujoco_walker
generations: 1510
env: {id: HopperStand, ticks: 200, options: {sim_dt: 0.01}}
controller: {hidden: []}
algorithm:
  elite: 0.125
  sigma: 1.5
  final_sigma: 0.8
  learning_rate: 1.0
  final_learning_rate: 0.2
  schedule_generations: 1500
stages:  # It learns to stand first, in coarser physics: lying down, it earns nothing for speed.
  - {generation: 500, env: {id: HopperHop, options: {}}}
  - {generation: 1500, env: {ticks: 1000}}
