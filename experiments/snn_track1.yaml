# Yee and Teo's spiking network on their track 1, an oval.
runs: 10
generations: 1000
population: 10
env:
  name: circuit
  track: a-speedway
  angle_range_rad: 0.8
  stall_ticks: 250
  grip_spread: 0.02
controller: {name: spiking}
algorithm: {name: ep, retests: 3}
