name: snn_racer_track3
seed: 0
runs: 1
generations: 601
population: 96
episodes: 4
engine: auto
simulator:
env:
  name: circuit
  track: street-1
  ticks: 1600
  sensors:
  - angle
  - track_position
  - speed
  - lateral_speed
  - rays
  - nearness
  rays_deg:
  - -75.0
  - -45.0
  - -25.0
  - -12.0
  - -5.0
  - -2.0
  - 0.0
  - 2.0
  - 5.0
  - 12.0
  - 25.0
  - 45.0
  - 75.0
  angle_range_rad: 0.5
  ray_range_m: 200.0
  gearbox: late
  max_damage: 4000.0
  stall_ticks: 500
  stall_m: 10.0
  grip_spread: 0.03
  mass_spread: 0.0
  sensor_noise: 0.003
  faults: {}
  fault_tick: 1000
  noisy: false
  noise_spread: 1.2
  clutch: true
  unstuck: true
  opponents: 3
  grid_place: 8
  opponent_pace: 1.0
  opponents_deg:
  - -170
  - -120
  - -60
  - -30
  - -10
  - 0
  - 10
  - 30
  - 60
  - 120
  - 170
  nearness_range: 0.2
  starts: 16
controller:
  name: spiking
  hidden:
  - 12
  recurrent: false
  skip: true
  bias: true
  centred: true
  clip_inputs: false
  root_inputs:
  - ray
  action_scale:
    steer: 0.6
    pedal: 3.0
  init_scale: 0.3
  normalise: false
  prune: 0.0
  plasticity:
  modulated: false
  learning_rate: 0.0005
  forget_ticks: 250.0
  evolve_topology: false
  neuron: FS
  evolve_neurons: false
  coding: current
  gain: 30.0
  tick_ms: 20
  full_spikes: 10.0
  keep_state: true
  synapse_ms: 5.0
  smoothing: 0.5
  constants: {}
  fields: 3
  readout: count
  stdp_ms: 10.0
algorithm:
  name: open_es
  sigma: 0.08
  min_sigma: 0.001
  max_sigma: 10.0
  final_learning_rate: 0.006
  schedule_generations: 600
  schedule: cosine
  optimizer: adam
  learning_rate: 0.02
  final_sigma:
fitness:
  mean_speed_kmh: 0.0
  ticks_on_road: 0.0
  ticks_off_road: -0.2
  damage: -0.25
  place: -60.0
validation:
  episodes: 128
  every: 20
stages:
- generation: 600
  env:
    ticks: 19500
    opponents: 6
    starts: 1
  fitness: {}
  episodes: 1
start_from: pretrained:snn_best_track3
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
