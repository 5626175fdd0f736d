# NEAT finds a network for exclusive or, which needs a hidden neuron.
runs: 10
generations: 60
population: 150
env: {name: xor}
controller: {name: sigmoid, hidden: [4], centred: true, activation: tanh}
algorithm: {name: neat, sigma: 1.5, add_neuron: 0.1, retests: 0}
fitness: {solved: 1}
