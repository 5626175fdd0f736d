name: snn_styles
seed: 0
runs: 1
generations: 300
population: 128
episodes:
engine: auto
simulator:
env:
  name: circuit
  track: g-track-1
  ticks: 3000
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
  faults: {}
  fault_tick: 1000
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
  name: map_elites
  descriptors:
  - ticks_near_edge
  - spikes
  bounds:
  - - 0.0
    - 800.0
  - - 50000.0
    - 250000.0
  cells: 8
  centroids:
  record:
  - best_lap_s
  - ticks_off_road
  - damage
  emitter: iso_line
  sigma: 0.08
  line_sigma: 0.2
  emitters:
  emitter_sigma: 0.2
  threshold_rate: 0.1
  min_fitness:
  recheck: 0.25
fitness:
  mean_speed_kmh: 0.0
  ticks_on_road: 0.0
  ticks_off_road: -1.0
  best_lap_s: -1.0
validation:
  episodes: 128
  every: 20
stages: []
start_from: pretrained:snn_best_track2
versions:
  format: 2
  python: 3.15.1
  jaxevo: 0.2.0
  jax: 0.12.2
  llvmlite: 0.50.0
  orbax-checkpoint: 0.12.13
  gymnasium: 1.4.0
  evosax: 0.3.2
