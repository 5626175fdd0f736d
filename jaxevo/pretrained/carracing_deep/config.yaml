name: carracing_deep
seed: 0
runs: 1
generations: 5000
population: 256
episodes: 8
engine: auto
simulator:
env:
  name: carracing
  actions: continuous
  lookahead:
  - 1
  - 2
  - 3
  - 4
  - 5
  - 6
  - 8
  - 10
  - 12
  - 15
  - 18
  - 22
  - 27
  observation: features
  repeat: 1
  limits:
    centre_distance: 7.2
    speed_direction: 0.25
controller:
  name: sigmoid
  hidden:
  - 32
  - 16
  recurrent: false
  skip: true
  bias: true
  centred: true
  clip_inputs: false
  root_inputs: []
  action_scale:
    steer: 0.4
  init_scale: 0.25
  normalise: false
  prune: 0.0
  plasticity:
  modulated: false
  learning_rate: 0.0005
  forget_ticks: 250.0
  evolve_topology: false
  activation: hard_tanh
  output: linear
algorithm:
  name: open_es
  sigma: 0.03
  min_sigma: 0.001
  max_sigma: 10.0
  final_learning_rate: 0.0008
  schedule_generations: 5000
  schedule: cosine
  optimizer: adam
  learning_rate: 0.012
  final_sigma: 0.012
fitness:
  beyond_limits: -12.0
validation:
  episodes: 2048
  every: 100
stages:
- generation: 4400
  env: {}
  fitness: {}
  episodes: 32
start_from:
coevolution:
versions:
  format: 2
  python: 3.15.1
  jaxevo: 0.2.0
  jax: 0.12.2
  llvmlite: 0.50.0
  orbax-checkpoint: 0.12.13
  gymnasium: 1.4.0
  evosax: 0.3.2
