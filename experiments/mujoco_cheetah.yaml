# MuJoCo's cheetah learns to run.
generations: 1050
population: 256
env: {name: playground, id: CheetahRun, ticks: 400}
controller:
  name: sigmoid
  hidden: [16]
  skip: true
  activation: tanh
  output: linear
  normalise: true
  centred: true
  init_scale: 0.1
algorithm:
  name: open_es
  sigma: 0.2
  final_sigma: 0.08
  learning_rate: 0.04
  final_learning_rate: 0.005
  schedule_generations: 1300
validation: {episodes: 32, every: 25}
stages:  # Short episodes find a gait sooner, and whole ones teach it not to tumble.
  - {generation: 1000, env: {ticks: 1000}}
