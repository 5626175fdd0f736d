# MuJoCo's walker learns to get up and run, by evolution.
generations: 9030
population: 256
env: {name: playground, id: WalkerRun, ticks: 200, options: {sim_dt: 0.0125}}
controller:
  name: sigmoid
  hidden: [32, 16]
  activation: hard_tanh
  output: linear
  normalise: true
  centred: true
algorithm: {name: open_es, sigma: 0.15, learning_rate: 0.03}
validation: {episodes: 64, every: 50}
stages:  # Short episodes in coarse physics cost less. The last stage is the task as published.
  - {generation: 3000, env: {ticks: 300}}
  - {generation: 7000, episodes: 2}
  - {generation: 9000, env: {options: {}, ticks: 1000}}
