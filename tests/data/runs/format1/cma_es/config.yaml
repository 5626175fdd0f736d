name: carracing_best
seed: 0
runs: 1
generations: 2
population: 8
episodes: 2
engine: auto
simulator:
env:
  name: carracing
  actions: continuous
  lookahead:
  - 2
  - 4
  - 6
  - 8
  - 11
  - 14
  - 18
  - 23
  observation: features
  repeat: 1
controller:
  name: sigmoid
  hidden:
  - 2
  recurrent: false
  skip: true
  bias: true
  centred: true
  clip_inputs: false
  root_inputs: []
  action_scale: {}
  init_scale: 0.1
  activation: softsign
  output: linear
algorithm:
  name: cma_es
  sigma: 0.1
  min_sigma: 0.001
  max_sigma: 10.0
fitness: {}
validation:
  episodes: 2
  every: 50
stages: []
start_from:
versions:
  format: 1
  python: 3.11.7
  jaxevo: 0.1.0
  jax: 0.10.2
  llvmlite: 0.50.0
  orbax-checkpoint: 0.12.13
  gymnasium: 1.4.0
  evosax: 0.3.2
