"""The engines against each other, on the real rollouts and on loops whose results are known."""

import importlib.metadata
import subprocess
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxevo
from jaxevo.engines import sharding
from jaxevo.engines.base import Loop
from jaxevo.engines.fused import cpu, cuda, llvm
from jaxevo.engines.fused.kernel import Program
from jaxevo.engines.select import compile_engine
from jaxevo.rollout import Trial, rollout

COUNT = 200

# How many steps a number takes to reach 1, which differs wildly between neighbours.
COLLATZ = Loop(
    start=lambda shared, n: (n, jnp.int32(0)),
    step=lambda shared, n, at: (jnp.where(at[0] % 2, shared * at[0] + 1, at[0] // 2), at[1] + 1),
    done=lambda at: at[0] == 1,
    finish=lambda at: at[1],
)
NUMBERS = np.arange(1, 1001, dtype=np.int32)


def collatz(n):
    steps = 0
    while n > 1:
        n, steps = 3 * n + 1 if n % 2 else n // 2, steps + 1
    return steps


STEPS = [collatz(int(n)) for n in NUMBERS]


@pytest.mark.parametrize("name", ["fused", "xla"])
def test_every_item_gets_its_own_result_in_a_batch_of_any_size(name):
    engine = compile_engine(name, COLLATZ, np.int32(3), NUMBERS)
    for count in 1, 17, 1000:
        assert engine(np.int32(3), NUMBERS[:count]).tolist() == STEPS[:count]


def test_the_fused_engine_runs_under_shard_map_as_it_would_on_many_devices(monkeypatch):
    monkeypatch.setattr(jax, "device_count", lambda: 2)
    engine = compile_engine("fused", COLLATZ, np.int32(3), NUMBERS)
    for count in 1, 17, 1000:
        assert engine(np.int32(3), NUMBERS[:count]).tolist() == STEPS[:count]


def test_threads_can_each_run_an_engine_of_their_own():
    def work(count):
        engine = compile_engine("fused", COLLATZ, np.int32(3), NUMBERS)
        return all(engine(np.int32(3), NUMBERS[:count]).tolist() == STEPS[:count] for _ in range(9))

    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(work, [1000, 17, 500, 999]))


@pytest.mark.parametrize("lanes", [1, 8, 16], ids=["as on CUDA", "AVX2", "AVX-512"])
def test_the_kernel_is_right_at_every_width(lanes):
    program, chip = Program(COLLATZ, np.int32(3), NUMBERS), cpu.host()
    kernel = cpu.CpuKernel(cpu.module_text(program, chip, lanes), chip, lanes)
    results, queue = np.zeros(len(NUMBERS), np.int32), np.int32([0, len(NUMBERS)])
    kernel.run(program.shared.pack(np.int32(3)), NUMBERS, results, queue)
    assert results.tolist() == STEPS


def test_auto_says_why_it_takes_xla_and_fused_refuses(caplog):
    loop = COLLATZ._replace(finish=lambda at: jnp.fft.fft(jnp.ones(4) * at[1]).real[0] / 4)
    engine = compile_engine("auto", loop, np.int32(3), NUMBERS)
    assert (engine.name, engine(np.int32(3), NUMBERS).tolist()) == ("xla", STEPS)
    assert "Using the xla engine, because" in caplog.text
    with pytest.raises(jaxevo.InputError, match="engine=fused cannot"):
        compile_engine("fused", loop, np.int32(3), NUMBERS)


def test_a_host_takes_the_kernel_only_if_all_hosts_can(monkeypatch):
    monkeypatch.setattr(sharding, "sum_over_processes", lambda mine: mine + 1)
    with pytest.raises(jaxevo.InputError, match="another host"):
        compile_engine("fused", COLLATZ, np.int32(3), NUMBERS)


def test_a_host_that_cannot_launch_the_kernel_tells_the_others(monkeypatch, caplog):
    def run(*_):
        raise RuntimeError("old driver")

    votes = []
    monkeypatch.setattr(cpu.CpuKernel, "run", run)
    monkeypatch.setattr(sharding, "sum_over_processes", lambda mine: votes.append(mine) or mine)
    assert compile_engine("auto", COLLATZ, np.int32(3), NUMBERS).name == "xla"
    assert votes[-1] is True and "could not be launched (old driver)" in caplog.text


def test_a_fault_in_compiling_is_not_taken_for_a_reason_to_run_slowly(monkeypatch):
    def build(*_):
        raise RuntimeError("broken IR")

    monkeypatch.setattr("jaxevo.engines.fused.llvm.build", build)
    with pytest.raises(RuntimeError, match="broken IR"):
        compile_engine("auto", COLLATZ, np.int32(3), NUMBERS)


@pytest.fixture(scope="module", params=["snn_track3", "carracing_snn"])
def race(request):
    """A champion's rollout, with its world and its trials."""
    run = jaxevo.load(f"pretrained:{request.param}")
    genomes = np.resize(run.checkpoint.champions.genome, (COUNT, run.task.policy.genes))
    slots = np.arange(COUNT, dtype=np.int32) % 4
    world = run.env.world(np.arange(4))
    return rollout(run.env, run.task.policy), world, Trial.of(genomes, slots, slots)


def ticks_of(loop, start):
    """A loop that takes a trial, a number of ticks and maybe a state, to a later state."""
    return Loop(
        start=lambda world, item: (item[1], start(world, item)),
        step=lambda world, item, now: (now[0] - 1, loop.step(world, item[0], now[1])),
        done=lambda now: now[0] == 0,
        finish=lambda now: now[1],
    )


def test_the_engines_agree_step_by_step_all_along_a_race(race):
    loop, world, trials = race
    items = trials, 3 * np.arange(COUNT, dtype=np.int32)
    from_the_grid = ticks_of(loop, lambda world, item: loop.start(world, item[0]))
    states = compile_engine("fused", from_the_grid, world, items)(world, items)

    items, one_more = (trials, np.ones(COUNT, np.int32), states), ticks_of(loop, lambda _, x: x[2])
    fused, xla = (compile_engine(e, one_more, world, items)(world, items) for e in ("fused", "xla"))
    for (path, ours), theirs in zip(
        jax.tree.leaves_with_path(fused), jax.tree.leaves(xla), strict=True
    ):
        ours, theirs = (np.reshape(x, (COUNT, -1)).astype(float) for x in (ours, theirs))
        # A last bit can tip a spike over its threshold, or a wheel onto a kerb.
        close = np.abs(ours - theirs) <= 1e-2 * theirs.std() + 1e-4 * (1 + np.abs(theirs))
        assert close.all(axis=1).mean() >= 0.95, jax.tree_util.keystr(path)


def test_the_ptx_assembles(race, tmp_path):
    (ptxas,) = (x for x in importlib.metadata.files("nvidia-cuda-nvcc-cu12") if x.name == "ptxas")
    (tmp_path / "kernel.ptx").write_bytes(llvm.build(cuda.module_text(Program(*race)), cuda.CHIP))
    subprocess.run([ptxas.locate(), "-arch=sm_90", "kernel.ptx"], cwd=tmp_path, check=True)
    assert (tmp_path / "elf.o").stat().st_size > 10_000


@pytest.mark.skipif(sharding.on_cpu(), reason="needs a GPU")
def test_a_gpu_runs_the_fused_engine_by_default(tmp_path):
    run = jaxevo.evolve("snn_track1", out=tmp_path, generations=50, quiet=True)
    assert run.summary["engine"] == "fused"
    recorded = [champion["fitness"] for champion in run.summary["runs"]]
    assert [row["fitness"] for row in run.evaluate(seed="winning")["results"]] == recorded
