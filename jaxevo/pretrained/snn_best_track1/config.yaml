name: snn_best_track1
seed: 0
runs: 1
generations: 400
population: 128
episodes:
engine: auto
simulator:
env:
  name: circuit
  track: a-speedway
  ticks: 5000
  sensors:
  - angle
  - track_position
  - speed
  - lateral_speed
  - rays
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
  max_damage: 100.0
  stall_ticks: 150
  stall_m: 10.0
  grip_spread: 0.04
  mass_spread: 0.0
  sensor_noise: 0.003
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
  neuron: FS
  evolve_neurons: false
  coding: current
  gain: 30.0
  tick_ms: 20
  full_spikes: 10.0
  keep_state: true
  synapse_ms: 5.0
  smoothing: 0.5
algorithm:
  name: cma_es
  sigma: 0.15
  min_sigma: 0.001
  max_sigma: 10.0
fitness:
  mean_speed_kmh: 0.0
  ticks_on_road: 0.0
  ticks_off_road: -0.05
validation:
  episodes: 128
  every: 20
stages:
- generation: 250
  env:
    ticks: 10000
  fitness:
    ticks_off_road: -1.0
  episodes:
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
