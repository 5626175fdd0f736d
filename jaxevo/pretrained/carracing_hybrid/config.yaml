name: carracing_hybrid
seed: 0
runs: 1
generations: 150
population: 32
episodes:
engine: auto
simulator:
env:
  name: carracing
  actions: combined
  lookahead:
  - 2
  - 4
  - 6
  - 8
  - 11
  - 14
  - 18
  - 23
  observation: pixels
  repeat: 4
controller:
  name: cnn
  shrink: 4
  frames: 1
  kernels:
  - 3
  - 2
  filters:
  - 16
  - 32
  hidden:
  - 128
  - 128
algorithm:
  name: ddqn
  steps: 256
  replay: 131072
  warmup: 2048
  batch: 128
  updates: 1
  learning_rate: 0.001
  anneal: 150
  target_rate: 0.02
  discount: 0.96
  n_step: 3
  epsilon:
  - 0.2
  - 0.005
  priority_exponent: 0.5
  importance_exponent: 0.5
  reward_scale: 0.03
  off_road_cost: 12.0
  finish_bonus: 100.0
  patience: 15
  teacher: pretrained:carracing_teacher
  guided: 20
  margin: 0.1
  imitation: 0.5
fitness: {}
validation:
  episodes: 100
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
