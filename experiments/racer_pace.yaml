# sigmoid_best_track3 learns the paper's other two tracks as well, still alone.
extends: sigmoid_best_track3
start_from: pretrained:sigmoid_best_track3
generations: 500
episodes: 3
env: {track: [a-speedway, g-track-1, street-1]}
algorithm: {sigma: 0.05, final_sigma: 0.035, learning_rate: 0.01, schedule_generations: 500}
validation: {episodes: 192}
stages: []
