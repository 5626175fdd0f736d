# In mid-race the car loses grip, a sensor or true steering. Its driver's weights can change.
runs: 10
generations: 40
population: 24
episodes: 4
env:
  name: circuit
  track: g-track-1
  ticks: 2500
  angle_range_rad: 0.8
  stall_ticks: 250
  faults: {grip: 0.3, sensor: 1, steering: 0.3}
  fault_tick: 500
controller:
  name: spiking
  neuron: FS
  keep_state: true
  centred: true
  bias: true
  gain: 30
  full_spikes: 10
  root_inputs: [ray]
  init_scale: 0.3
  plasticity: hebbian
  modulated: true
  learning_rate: 0.002
algorithm: {name: cma_es, sigma: 0.3}
fitness: {mean_speed_kmh: 0, ticks_on_road: 0, ticks_off_road: -0.1, damage: -0.1}
validation: {episodes: 32, every: 10}
