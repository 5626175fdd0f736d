# NSGA-II trades a spiking driver's pace against its synaptic operations, and saves the front.
generations: 300
population: 128
env:
  name: circuit
  track: g-track-1
  ticks: 4600
  sensors: [angle, track_position, speed, lateral_speed, rays]
  rays_deg: [-45, -12, -5, 0, 5, 12, 45]
  angle_range_rad: 0.5
  gearbox: late
  stall_ticks: 150
  max_damage: 100
  grip_spread: 0.02
controller:
  name: spiking
  hidden: [2]
  skip: true
  bias: true
  centred: true
  clip_inputs: false
  root_inputs: [ray]
  action_scale: {steer: 0.6, pedal: 3}
  init_scale: 0.6
  prune: 0.3
  neuron: FS
  keep_state: true
  gain: 30
  full_spikes: 10
  smoothing: 0.5
algorithm: {name: nsga2, rate: 0.08, sigma: 0.25}
fitness: {mean_speed_kmh: 0, ticks_on_road: 0, damage: 0, synops: -1}
