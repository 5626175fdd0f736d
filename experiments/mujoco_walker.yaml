# MuJoCo's walker learns to get up and run.
generations: 902
population: 128
env: {name: playground, id: WalkerWalk, ticks: 150, options: {sim_dt: 0.0125}}
controller:
  name: sigmoid
  hidden: [8]
  skip: true
  activation: tanh
  output: linear
  normalise: true
  centred: true
  init_scale: 0.1
algorithm: {name: ars, elite: 0.25, sigma: 1.0, learning_rate: 0.4}
validation: {episodes: 32, every: 50}
stages:  # It learns to walk first, in coarser physics. The last stage is the task as published.
  - {generation: 450, env: {id: WalkerRun, ticks: 200}}
  - {generation: 900, env: {options: {}, ticks: 1000}}
