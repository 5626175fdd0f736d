name: mujoco_walker_es
seed: 0
runs: 1
generations: 9030
population: 256
episodes:
engine: auto
simulator:
env:
  name: playground
  id: WalkerRun
  options:
    sim_dt: 0.0125
  ticks: 200
  unbounded: 3.0
controller:
  name: sigmoid
  hidden:
  - 32
  - 16
  recurrent: false
  skip: false
  bias: true
  centred: true
  clip_inputs: true
  root_inputs: []
  action_scale: {}
  init_scale: 1.0
  normalise: true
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
  sigma: 0.15
  min_sigma: 0.001
  max_sigma: 10.0
  final_learning_rate:
  schedule_generations:
  schedule: cosine
  optimizer: adam
  learning_rate: 0.03
  final_sigma:
fitness: {}
validation:
  episodes: 64
  every: 50
stages:
- generation: 3000
  env:
    ticks: 300
  fitness: {}
  episodes:
- generation: 7000
  env: {}
  fitness: {}
  episodes: 2
- generation: 9000
  env:
    options: {}
    ticks: 1000
  fitness: {}
  episodes:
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
