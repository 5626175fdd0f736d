# The sigmoid cheetah, converted to 28 spiking neurons and then evolved a little further.
start_from: pretrained:mujoco_cheetah
generations: 40
population: 64
env: {name: playground, id: CheetahRun}
controller:
  name: spiking
  hidden: [16]
  skip: true
  bias: true
  normalise: true
  centred: true
  neuron: alif
  constants: {jump: 0}
  full_spikes: 20
  synapse_ms: 0
  gain: 50
algorithm: {name: open_es, sigma: 0.05, learning_rate: 0.004}
validation: {episodes: 32, every: 10}
