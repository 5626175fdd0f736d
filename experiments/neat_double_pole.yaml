# NEAT balances two poles on one cart for 100,000 ticks, which is over half an hour.
runs: 10
generations: 60
population: 150
env: {name: double_pole}
controller: {name: sigmoid, hidden: [4], centred: true, clip_inputs: false, bias: false, activation: tanh}
algorithm: {name: neat, sigma: 1.5, retests: 0}
