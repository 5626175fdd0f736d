# MuJoCo's cheetah learns to run with policy gradients.
generations: 3000
population: 512
env: {name: playground, id: CheetahRun}
controller:
  name: sigmoid
  hidden: [64, 32]
  skip: true
  activation: hard_tanh
  output: linear
  normalise: true
  centred: true
  clip_inputs: false
  init_scale: 0.4
algorithm:
  name: ppo
  hold: 2
  sigma: 0.7
  final_sigma: 0.15
  learning_rate: 0.001
  final_learning_rate: 0.00005
  schedule_generations: 3000
  discount: 0.985
  trace: 0.92
  endless: true
validation: {episodes: 128, every: 200}
