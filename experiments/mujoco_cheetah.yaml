# MuJoCo's cheetah learns to run.
generations: 1000
population: 128
env: {name: playground, id: CheetahRun, ticks: 300}
controller:
  name: sigmoid
  hidden: [32]
  skip: true
  activation: tanh
  output: linear
  normalise: true
  centred: true
  init_scale: 0.1
algorithm: {name: open_es, sigma: 0.1, learning_rate: 0.02}
validation: {episodes: 32, every: 50}
