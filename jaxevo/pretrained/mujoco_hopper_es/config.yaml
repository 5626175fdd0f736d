name: mujoco_hopper_es
seed: 0
runs: 1
generations: 1123
population: 256
episodes:
engine: auto
simulator:
env:
  name: playground
  id: HopperStand
  options:
    sim_dt: 0.01
  ticks: 150
  unbounded: 3.0
controller:
  name: sigmoid
  hidden: []
  recurrent: false
  skip: true
  bias: true
  centred: true
  clip_inputs: true
  root_inputs: []
  action_scale: {}
  init_scale: 0.1
  normalise: true
  prune: 0.0
  plasticity:
  modulated: false
  learning_rate: 0.0005
  forget_ticks: 250.0
  evolve_topology: false
  activation: tanh
  output: linear
algorithm:
  name: ars
  final_learning_rate: 0.2
  schedule_generations: 1250
  schedule: cosine
  sigma: 1.5
  learning_rate: 0.8
  elite: 0.125
  final_sigma: 1.0
fitness: {}
validation:
  episodes: 32
  every: 50
stages:
- generation: 400
  env:
    id: HopperHop
    ticks: 200
  fitness: {}
  episodes:
- generation: 1120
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
