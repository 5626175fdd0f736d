# The hybrid that Li proposes: an evolved feature driver fills the Q-learner's buffer and guides it.
extends: carracing_ddqn
algorithm: {teacher: "pretrained:carracing_teacher"}
