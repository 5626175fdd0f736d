name: carracing_ga
seed: 0
runs: 1
generations: 1000
population: 256
episodes: 4
engine: auto
simulator:
env:
  name: carracing
  actions: keys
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
  - 8
  recurrent: false
  skip: false
  bias: true
  centred: true
  clip_inputs: false
  root_inputs: []
  action_scale: {}
  init_scale: 0.3
  activation: tanh
  output: linear
algorithm:
  name: ga
  parents: 32
  crossover: 0.5
  rate: 0.2
  sigma: 0.3
fitness: {}
validation:
  episodes: 512
  every: 10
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
