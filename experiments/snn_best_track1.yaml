# Our fastest spiking driver on track 1. It sees only SCR's sensors, and so has no map.
generations: 400
population: 128
env:
  name: circuit
  track: a-speedway
  ticks: 5000
  sensors: [angle, track_position, speed, lateral_speed, rays]
  rays_deg: [-75, -45, -25, -12, -5, -2, 0, 2, 5, 12, 25, 45, 75]
  angle_range_rad: 0.5
  gearbox: late
  stall_ticks: 150
  max_damage: 100
  grip_spread: 0.04
  sensor_noise: 0.003
controller:
  name: spiking
  hidden: [12]
  skip: true
  bias: true
  centred: true
  clip_inputs: false
  root_inputs: [ray]
  neuron: FS
  keep_state: true
  gain: 30
  full_spikes: 10
  smoothing: 0.5
  action_scale: {steer: 0.6, pedal: 3}
  init_scale: 0.3
algorithm: {name: cma_es, sigma: 0.15}
fitness: {mean_speed_kmh: 0, ticks_on_road: 0, ticks_off_road: -0.05}
validation: {episodes: 128, every: 20}
stages:  # Full races and strict rules come later: from the start, they would teach it to park.
  - {generation: 250, env: {ticks: 10000}, fitness: {ticks_off_road: -1}}
