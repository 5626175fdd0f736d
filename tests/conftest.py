import os
import tempfile

import pytest

os.environ["JAX_NUMPY_RANK_PROMOTION"] = "raise"
# Or each of the many commands that the tests start would compile all of jaxevo's source.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def pytest_configure(config: pytest.Config):
    """Gives the suite, its workers and their children one cache, apart from the user's."""
    if "JAXEVO_CACHE" not in os.environ:
        cache = tempfile.TemporaryDirectory(prefix="jaxevo-tests-")
        config.add_cleanup(cache.cleanup)
        os.environ["JAXEVO_CACHE"] = cache.name
    from jaxevo import cli

    cli.configure_jax()


@pytest.fixture(scope="module")
def unoptimised():
    """For a file whose programs take longer to optimise than to run, and are not tested by it."""
    import jax

    before = jax.config.values["jax_disable_most_optimizations"]
    jax.config.update("jax_disable_most_optimizations", True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")  # for the commands that it starts
        yield
    jax.config.update("jax_disable_most_optimizations", before)
