# MuJoCo's cartpole learns to swing its pole up and balance it.
generations: 1000
population: 64
episodes: 4
env: {name: playground, id: CartpoleSwingup}
controller:
  name: sigmoid
  hidden: [8]
  skip: true
  activation: tanh
  output: linear
  normalise: true
  centred: true
algorithm: {name: cma_es, sigma: 1.0}
validation: {episodes: 128, every: 25}
