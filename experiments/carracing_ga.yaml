# Li's genetic MLP: a GA evolves a network that reads CarRacing's features and presses one of four keys.
generations: 1000
population: 256
episodes: 4
env: {name: carracing, actions: keys}
controller:
  name: sigmoid
  hidden: [8]
  activation: tanh
  output: linear
  centred: true
  clip_inputs: false
  init_scale: 0.3
algorithm: {name: ga, parents: 32, rate: 0.2, sigma: 0.3}
validation: {episodes: 512, every: 10}
