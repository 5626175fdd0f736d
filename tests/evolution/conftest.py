import jax
import pytest


@pytest.fixture
def unoptimised():
    """For programs that take longer to optimise than to run."""
    before = jax.config.values["jax_disable_most_optimizations"]
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", before)
