"""What commands and the library arrange for a GPU, as far as a CPU can show it."""

import os

import jax
import numpy as np
import pytest

from jaxevo import cli
from jaxevo.engines import first_use
from jaxevo.envs.carracing.generate import centre_line
from jaxevo.fused import scalars
from jaxevo.fused.code import Unsupported
from tests.fused.programs import once


@pytest.mark.parametrize(("given", "kept"), [(None, "false"), ("true", "true")])
def test_commands_reserve_no_gpu_memory_unless_told_to(given, kept, monkeypatch):
    monkeypatch.setattr(os, "environ", {"XLA_PYTHON_CLIENT_PREALLOCATE": given} if given else {})
    with cli.command():
        assert os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] == kept


@pytest.mark.parametrize(("given", "used"), [("cuda", "cuda,cpu"), ("cpu", "cpu"), (None, None)])
def test_commands_keep_the_cpu_at_hand(given, used):
    jax.devices()  # the setting counts only before this
    before = jax.config.jax_platforms
    jax.config.update("jax_platforms", given)
    try:
        cli.configure_jax()
        assert jax.config.jax_platforms == used
    finally:
        jax.config.update("jax_platforms", before)


def test_carracing_makes_its_tracks_where_jax_has_no_cpu(monkeypatch):
    expected, local_devices = centre_line(3), jax.local_devices

    def without_cpu(backend=None):
        if backend == "cpu":
            raise RuntimeError("Unknown backend cpu")
        return local_devices()

    monkeypatch.setattr(jax, "local_devices", without_cpu)
    np.testing.assert_allclose(centre_line(3), expected, atol=1e-6)


def test_a_processor_is_checked_once_and_refused_if_the_compiler_is_wrong(tmp_path, monkeypatch):
    def compile_on_cpu():
        return first_use.checked_cpu_engine(once(lambda _, x: x), (), np.float32([1]))

    monkeypatch.setattr(first_use, "cache_folder", lambda _: tmp_path)
    with monkeypatch.context() as patch:
        patch.setenv("JAXEVO_CACHE", str(tmp_path / "of a wrong compiler"))
        patch.setitem(scalars._INSTRUCTIONS, "floor", scalars._INSTRUCTIONS["ceil"])
        with pytest.raises(Unsupported, match="the compiler fails its check"):
            compile_on_cpu()
    compile_on_cpu()
    monkeypatch.delattr(first_use, "_probe_agrees")
    compile_on_cpu()
