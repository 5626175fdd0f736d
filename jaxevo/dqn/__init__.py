"""Double DQN from pixels: the second half of Li's paper, and the hybrid that it proposes."""
