# Yee and Teo's spiking network on their track 1, an oval.
runs: 10
generations: 1000
population: 10
env:
  name: circuit
  track: a-speedway
  stall_ticks: 250
controller: {name: spiking}
algorithm: {name: ep}
