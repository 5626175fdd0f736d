"""An evolved driver that sees the twin through its own features, and advises a Q-learner."""

import jax
import jax.numpy as jnp

from jaxevo._internal.errors import require
from jaxevo._internal.trees import PyTree
from jaxevo.dqn.games import Advise
from jaxevo.dqn.replay import NO_ADVICE
from jaxevo.evaluation.task import Task
from jaxevo.runs.run import load


def teacher_policy(teacher: str | None, task: Task) -> Advise:
    """The advice of a run's champion, who starts afresh at each step; or no advice."""
    if teacher is None:
        return lambda world, state: jnp.int32(NO_ADVICE)
    run = load(teacher)
    env, champion = run.env, run.champion()
    require(
        type(env) is type(task.env) and env.spaces.actions == task.env.spaces.actions,
        f"algorithm.teacher={teacher} was trained in another environment or with other actions.",
    )
    policy, genome = champion.policy, jnp.asarray(champion.genome)

    def advise(world: PyTree, state: PyTree) -> jax.Array:
        memory = policy.reset(genome, jnp.int32(0))
        return policy.act(genome, memory, env.observe(world, state))[1]

    return advise
