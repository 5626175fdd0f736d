# The sample client of the SCR championship on the paper's three tracks: a baseline, with no genes.
runs: 1
generations: 1
population: 1
env:
  name: circuit
  track: [a-speedway, g-track-1, street-1]
  rays_deg: [-5, 0, 5]
  gearbox: selector
controller: {name: sample_driver}
algorithm: {name: ep}
