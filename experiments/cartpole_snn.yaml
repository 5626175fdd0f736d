# Two spiking neurons learn to balance gymnax's CartPole for its full 500 steps.
runs: 1
generations: 40
population: 32
episodes: 4
env: {name: gymnax, id: CartPole-v1}
controller: {name: spiking, neuron: FS, centred: true, bias: true, gain: 50, full_spikes: 10}
algorithm: {name: cma_es, sigma: 1.0}
validation: {episodes: 32, every: 5}
