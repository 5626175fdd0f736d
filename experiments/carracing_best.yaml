# A strong CarRacing driver that trains quickly: a small network on the paper's features, evolved by CMA-ES.
generations: 2500
population: 128
episodes: 16
env: {name: carracing}
controller:
  name: sigmoid
  hidden: [16]
  activation: softsign
  output: linear
  skip: true
  centred: true
  clip_inputs: false
  init_scale: 0.1
algorithm: {name: cma_es, sigma: 0.1}
validation: {episodes: 1024, every: 50}
