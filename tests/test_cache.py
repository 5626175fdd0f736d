"""Nothing in the cache, and no lack of one, stops a command."""

import os
import subprocess
import sys

import pytest

from jaxevo.envs.circuit.real import build
from jaxevo.torcs.races import race

COMPILE = """
import jax
from jaxevo._internal.cache import cache_xla_executables
cache_xla_executables()
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
print(jax.jit(lambda x: 3 * x)(2))
"""


def compile_with(cache):
    variables = {k: v for k, v in os.environ.items() if not k.startswith("JAX_COMPILATION")}
    variables["JAXEVO_CACHE"] = str(cache)
    command = [sys.executable, "-c", COMPILE]
    done = subprocess.run(command, env=variables, capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("6\n", "")


def test_an_executable_that_cannot_be_read_is_rebuilt(tmp_path):
    compile_with(tmp_path)
    (entry,) = tmp_path.glob("xla/*")
    entry.write_bytes(b"")
    compile_with(tmp_path)
    assert entry.stat().st_size > 0


@pytest.mark.parametrize("kept", [0, 5000])
def test_a_robot_that_is_not_whole_is_rebuilt(tmp_path, monkeypatch, kept):
    monkeypatch.setenv("JAXEVO_CACHE", str(tmp_path))
    library = build.autostart_library()
    whole = library.read_bytes()
    library.write_bytes(whole[:kept])
    assert build.autostart_library().read_bytes() == whole


def test_a_cache_that_cannot_be_made_is_done_without(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    compile_with(tmp_path / "file" / "cache")
    monkeypatch.setenv("JAXEVO_CACHE", str(tmp_path / "file" / "cache"))
    assert race(["bt:2"], "a-speedway", ticks=10)[0].ticks == 10
