name: mujoco_cheetah
seed: 0
runs: 1
generations: 3000
population: 512
episodes:
engine: auto
simulator:
env:
  name: playground
  id: CheetahRun
  options: {}
  ticks: 1000
  unbounded: 3.0
controller:
  name: sigmoid
  hidden:
  - 64
  - 32
  recurrent: false
  skip: true
  bias: true
  centred: true
  clip_inputs: false
  root_inputs: []
  action_scale: {}
  init_scale: 0.4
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
  name: ppo
  final_learning_rate: 5e-05
  schedule_generations: 3000
  schedule: cosine
  steps: 32
  hold: 2
  sigma: 0.7
  final_sigma: 0.15
  learning_rate: 0.001
  batch: 2048
  epochs: 1
  discount: 0.985
  trace: 0.92
  endless: true
  clip: 0.2
  critic:
  - 128
  - 64
  warmup: 5
  seeds: 1024
fitness: {}
validation:
  episodes: 128
  every: 200
stages: []
start_from:
coevolution:
versions:
  format: 2
  python: 3.15.1
  jaxevo: 0.2.0
  jax: 0.12.2
  llvmlite: 0.50.0
  orbax-checkpoint: 0.12.14
  gymnasium: 1.4.0
  evosax: 0.3.2
