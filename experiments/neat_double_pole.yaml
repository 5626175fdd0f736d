# NEAT balances two poles on one cart for 100,000 ticks, which is over half an hour.
runs: 10
generations: 50
population: 150
env: {name: double_pole, ticks: 2000}
controller: {name: sigmoid, hidden: [4], centred: true, clip_inputs: false, bias: false, activation: tanh}
algorithm: {name: neat, sigma: 1.5, retests: 0}
stages:  # Most of a population soon stays up, so only the last generation takes the whole test.
  - {generation: 49, env: {ticks: 100000}}
