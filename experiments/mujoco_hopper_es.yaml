# MuJoCo's hopper learns to get up and hop, by evolution.
generations: 1123
population: 256
env: {name: playground, id: HopperStand, ticks: 150, options: {sim_dt: 0.01}}
controller:
  name: sigmoid
  hidden: []
  skip: true
  activation: tanh
  output: linear
  normalise: true
  centred: true
  init_scale: 0.1
algorithm:
  name: ars
  elite: 0.125
  sigma: 1.5
  final_sigma: 1.0
  learning_rate: 0.8
  final_learning_rate: 0.2
  schedule_generations: 1250
validation: {episodes: 32, every: 50}
stages:  # It learns to stand first, in coarser physics: lying down, it earns nothing for speed.
  - {generation: 400, env: {id: HopperHop, ticks: 200}}
  - {generation: 1120, env: {options: {}, ticks: 1000}}
