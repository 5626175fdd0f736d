# MuJoCo's cheetah learns to run, by evolution.
generations: 2900
population: 512
env: {name: playground, id: CheetahRun, ticks: 400}
controller:
  name: sigmoid
  hidden: [32]
  skip: true
  activation: hard_tanh
  output: linear
  normalise: true
  centred: true
  init_scale: 0.1
algorithm:
  name: open_es
  sigma: 0.2
  final_sigma: 0.06
  learning_rate: 0.05
  final_learning_rate: 0.005
  schedule_generations: 3000
validation: {episodes: 128, every: 25}
stages:  # Short episodes find a gait sooner, and several whole ones teach it not to tumble.
  - {generation: 2650, episodes: 6, env: {ticks: 1000}}
