# MuJoCo's hopper learns to get up and hop with policy gradients.
extends: mujoco_walker
generations: 9000
env: {id: HopperStand, ticks: 300, options: {sim_dt: 0.01}}
algorithm: {schedule_generations: 9000}
stages:  # It learns to stand first, in coarser physics: lying down, it earns nothing for speed.
  - {generation: 400, env: {id: HopperHop}}
  - {generation: 3000, env: {options: {}}}
  - {generation: 7500, env: {ticks: 1000}}
