# The sigmoid cheetah, converted to 44 spiking neurons.
start_from: pretrained:mujoco_cheetah_es
generations: 1
population: 4
env: {name: playground, id: CheetahRun}
controller:
  name: spiking
  hidden: [32]
  skip: true
  bias: true
  normalise: true
  centred: true
  neuron: alif
  constants: {jump: 0}
  tick_ms: 100
  full_spikes: 100
  synapse_ms: 0
  gain: 70
algorithm: {name: open_es, sigma: 0.05, learning_rate: 0.004}
validation: {episodes: 32, every: 10}
