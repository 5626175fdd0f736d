# MuJoCo's walker learns to get up and run.
generations: 1710
population: 256
env: {name: playground, id: WalkerWalk, ticks: 150, options: {sim_dt: 0.00625}}
controller:
  name: sigmoid
  hidden: [8]
  skip: true
  activation: tanh
  output: linear
  normalise: true
  centred: true
  init_scale: 0.1
algorithm:
  name: ars
  elite: 0.25
  sigma: 1.0
  final_sigma: 0.6
  learning_rate: 0.9
  final_learning_rate: 0.15
  schedule_generations: 1700
validation: {episodes: 32, every: 50}
stages:  # It learns to walk first, in coarser physics. The last stage is the task as published.
  - {generation: 500, env: {id: WalkerRun, ticks: 250}}
  - {generation: 1600, env: {options: {}}}
  - {generation: 1700, env: {ticks: 1000}}
