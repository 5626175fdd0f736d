"""The engines against each other, on the real rollouts and on loops whose results are known."""

import dataclasses
import functools
import importlib.metadata
import re
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor, wait

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxevo
from jaxevo._internal import devices
from jaxevo.engines.fused import FusedEngine
from jaxevo.engines.select import compile_engine
from jaxevo.fused import cpu, cuda, dealer, llvm, regrouping
from jaxevo.fused.kernel import Program
from jaxevo.fused.loop import Loop
from jaxevo.rollout import Trial, rollout
from tests.fused.programs import once

COUNT = 400
FIXED_FOR_AN_EPISODE = re.compile(
    r"\.state\.(race\.(course\..*|grid_m)|seed|place\.(slot|tiles))|\.memory\..*\.fan_out.*"
    r"|\.state\.totals\.place"  # of a car that races alone
)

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


@pytest.mark.parametrize("cores", [1, 2, 5])
@pytest.mark.parametrize("key", [lambda at: at[0], lambda at: jnp.nan], ids=["number", "NaN"])
def test_sorting_items_between_turns_changes_no_result(key, cores, monkeypatch):
    monkeypatch.setattr(devices, "cores", lambda: cores)
    monkeypatch.setattr(regrouping, "_TURN_TICKS", 3)
    monkeypatch.setattr(regrouping, "_VECTORS_PER_CORE", 20)
    engine = FusedEngine(COLLATZ._replace(sort_key=key), np.int32(3), NUMBERS, on_cpu=True)
    assert isinstance(engine.kernel, regrouping.RegroupingKernel)
    for count in 0, 1, 17, 1000:
        assert engine(np.int32(3), NUMBERS[:count]).tolist() == STEPS[:count]


def regrouping_kernel(program):
    text = regrouping.module_text(program, cpu.host(), 8)
    return regrouping.RegroupingKernel(text, cpu.host(), 8, program)


def test_threads_that_deal_at_once_lose_no_item_and_play_none_twice(monkeypatch):
    monkeypatch.setattr(regrouping, "_TURN_TICKS", 1)
    program = Program(COLLATZ._replace(sort_key=lambda at: at[1] % 5), np.int32(3), NUMBERS)
    kernel, table = regrouping_kernel(program), program.shared.pack(np.int32(3))
    with ThreadPoolExecutor(8) as threads:
        for count in range(1, 1000, 37):
            pool = np.pad(NUMBERS[:count, None], ((0, 0), (0, 2)))
            results, queue = np.full(count, -1, np.int32), dealer.first_queue(count)
            list(threads.map(kernel._work, [(table, pool, results, queue)] * 8))
            assert results.tolist() == STEPS[:count]
            assert queue[1] == 0  # which counts down as each row finishes


def test_threads_leave_a_pool_of_endless_items_once_the_host_says_so():
    program = Program(COLLATZ._replace(sort_key=lambda at: at[0]), np.int32(3), NUMBERS)
    kernel = regrouping_kernel(program)
    pool, queue = np.zeros((100, 3), np.int32), dealer.first_queue(100)  # 0 never reaches 1
    buffers = program.shared.pack(np.int32(3)), pool, np.zeros(100, np.int32), queue
    with ThreadPoolExecutor(3) as threads:
        jobs = [threads.submit(kernel._work, buffers) for _ in range(3)]
        while not pool[:, 2].all():  # their ticks
            assert not all(job.done() for job in jobs)
        queue[1] = 0
        assert not wait(jobs, timeout=60).not_done


def test_the_caller_stays_out_of_a_pool_even_after_a_brief_one(monkeypatch):
    """Inside the kernel, it would not see Ctrl-C."""
    engine = FusedEngine(COLLATZ._replace(sort_key=lambda at: at[0]), np.int32(3), NUMBERS, True)
    workers, work = [], engine.kernel._work
    monkeypatch.setattr(
        engine.kernel, "_work", lambda x: workers.append(threading.get_ident()) or work(x)
    )
    for _ in range(2):
        assert engine(np.int32(3), NUMBERS[:1]).tolist() == [0]
    assert len(workers) == 2 and threading.get_ident() not in workers


def test_a_loop_with_much_state_stops_in_each_lane_at_its_own_turn():
    def count_up(_, n):
        rising = lambda at: (at[0] + 1, at[1] + jnp.arange(32))  # noqa: E731
        return jax.lax.while_loop(lambda at: at[0] < n % 7, rising, (0, jnp.full(32, n)))[1]

    found = compile_engine("fused", once(count_up), (), NUMBERS)((), NUMBERS)
    np.testing.assert_array_equal(found, NUMBERS[:, None] + np.outer(NUMBERS % 7, range(32)))


def test_auto_says_why_it_takes_xla_and_fused_refuses(caplog):
    loop = COLLATZ._replace(finish=lambda at: jnp.fft.fft(jnp.ones(4) * at[1]).real[0] / 4)
    engine = compile_engine("auto", loop, np.int32(3), NUMBERS)
    assert (engine.name, engine(np.int32(3), NUMBERS).tolist()) == ("xla", STEPS)
    assert "Using the xla engine, because" in caplog.text
    with pytest.raises(jaxevo.InputError, match="engine=fused cannot"):
        compile_engine("fused", loop, np.int32(3), NUMBERS)


def test_a_host_takes_the_kernel_only_if_all_hosts_can(monkeypatch):
    monkeypatch.setattr(devices, "sum_over_processes", lambda mine: mine + 1)
    with pytest.raises(jaxevo.InputError, match="another host"):
        compile_engine("fused", COLLATZ, np.int32(3), NUMBERS)


def test_a_host_that_cannot_launch_the_kernel_tells_the_others(monkeypatch, caplog):
    def run(*_):
        raise RuntimeError("old driver")

    votes = []
    monkeypatch.setattr(cpu.CpuKernel, "run", run)
    monkeypatch.setattr(devices, "sum_over_processes", lambda mine: votes.append(mine) or mine)
    assert compile_engine("auto", COLLATZ, np.int32(3), NUMBERS).name == "xla"
    assert votes[-1] is True and "could not be launched (old driver)" in caplog.text


@pytest.mark.parametrize("part", ["llvm.build", "kernel.lower", "kernel._trace"])
def test_no_fault_of_the_compiler_ends_an_auto_run(part, monkeypatch, caplog, tmp_path):
    def broken(*_):
        raise KeyError("broken")

    monkeypatch.setenv("JAXEVO_CACHE", str(tmp_path))
    monkeypatch.setattr(f"jaxevo.fused.{part}", broken)
    engine = compile_engine("auto", COLLATZ, np.int32(3), NUMBERS)
    assert (engine.name, engine(np.int32(3), NUMBERS).tolist()) == ("xla", STEPS)
    assert "meets a fault in the compiler (KeyError('broken'))" in caplog.text


@pytest.mark.parametrize("name", ["auto", "fused", "xla"])
def test_an_error_in_the_loop_shows_as_its_authors(name, caplog):
    with pytest.raises(ZeroDivisionError) as raised:
        compile_engine(name, COLLATZ._replace(finish=lambda at: 1 / 0), np.int32(3), NUMBERS)
    assert raised.value.__context__ is None and not caplog.text


def test_a_step_that_changes_the_states_type_is_named():
    loop = COLLATZ._replace(step=lambda shared, n, at: (at[0], at[1] + 0.5))
    with pytest.raises(TypeError, match=r"after a step\[1\] must be int32\[\], not float32"):
        compile_engine("auto", loop, np.int32(3), NUMBERS)


def test_a_state_may_be_a_dataclass_with_empty_arrays_that_cannot_be_compared_as_in_mjx():
    @jax.tree_util.register_dataclass
    @dataclasses.dataclass(eq=False)
    class State:
        at: tuple
        contacts: jax.Array

    loop = Loop(
        start=lambda shared, n: State(COLLATZ.start(shared, n), jnp.zeros((0, 3))),
        step=lambda shared, n, x: State(COLLATZ.step(shared, n, x.at), jnp.sin(x.contacts)),
        done=lambda x: COLLATZ.done(x.at),
        finish=lambda x: (x.at[1], x.contacts),
    )
    steps, contacts = compile_engine("fused", loop, np.int32(3), NUMBERS)(np.int32(3), NUMBERS)
    assert (steps.tolist(), contacts.shape) == (STEPS, (len(NUMBERS), 0, 3))


@pytest.mark.parametrize("name", ["fused", "xla"])
def test_other_trees_than_it_was_compiled_for_are_refused(name):
    loop = once(lambda shared, item: shared["w"] * item["a"] - item["b"])
    shared, items = {"w": np.float32(2)}, {"a": np.ones(4, "float32"), "b": np.ones(4, "int32")}
    engine = compile_engine(name, loop, shared, items)
    assert engine({"w": 3.0}, items | {"a": np.ones(4)}).tolist() == [2] * 4  # as JAX reads them
    for other in {"v": shared["w"]}, [shared["w"]], {"w": np.int32(2)}, {"w": np.ones(1)}:
        with pytest.raises(TypeError, match=r"shared.* must be"):
            engine(other, items)
    wrong = np.ones(4, "float32"), np.ones(4, "uint32"), np.ones((4, 1), int), np.ones(3, int)
    for other in tuple(items.values()), *(items | {"b": b} for b in wrong):
        with pytest.raises(TypeError, match=r"items.* must be"):
            engine(shared, other)


@pytest.mark.parametrize("damage", [lambda _: b"", lambda x: x[:-9], lambda x: x[:99] + x[:98:-1]])
def test_a_damaged_kernel_in_the_cache_is_rebuilt(damage, tmp_path, monkeypatch):
    monkeypatch.setenv("JAXEVO_CACHE", str(tmp_path))
    FusedEngine(COLLATZ, np.int32(3), NUMBERS)
    (entry,) = (tmp_path / "kernels").iterdir()
    whole = entry.read_bytes()
    entry.write_bytes(damage(whole))
    engine = FusedEngine(COLLATZ, np.int32(3), NUMBERS)
    assert (engine(np.int32(3), NUMBERS).tolist(), entry.read_bytes()) == (STEPS, whole)


def test_it_runs_where_no_cache_folder_can_be_made(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("JAXEVO_CACHE", str(tmp_path / "file" / "cache"))
    engine = compile_engine("fused", COLLATZ, np.int32(3), NUMBERS)
    assert engine(np.int32(3), NUMBERS).tolist() == STEPS


@pytest.fixture(scope="module", params=["snn_track3", "carracing_snn"])
def race(request):
    """A champion's rollout, with its world and its trials."""
    run = jaxevo.load(f"pretrained:{request.param}")
    genomes = np.resize(run.checkpoint.champions.genome, (COUNT, run.task.policy.genes))
    slots = np.arange(COUNT, dtype=np.int32) % 4
    world = run.env.world(np.arange(4))
    return rollout(run.env, run.task.policy), world, Trial.of(genomes, slots, slots)


def until_it_changes(loop):
    """From a trial, some ticks and the number of an array of the state, to the first later state
    whose next step changes that array."""

    def step(world, item, now):
        ticks, _, before, _ = now
        after = loop.step(world, item[0], before)
        pairs = zip(jax.tree.leaves(before), jax.tree.leaves(after), strict=True)
        changed = jnp.stack([jnp.any((x != y) & (y == y)) for x, y in pairs])[item[2]]
        return ticks - 1, before, after, (ticks <= 0) & changed

    return Loop(
        start=lambda world, item: (item[1], *[loop.start(world, item[0])] * 2, jnp.bool_(False)),
        step=step,
        done=lambda now: now[3] | loop.done(now[2]),
        finish=lambda now: now[1],
    )


@pytest.fixture(scope="module")
def steps(race):
    """For each array of the state: its values, and those a step later by fused and by xla.

    The states come from the champion and from ever worse mutants, so that laps and crashes occur.
    """
    loop, world, trials = race
    one_trial = jax.tree.map(lambda x: x[0], trials)
    arrays = len(jax.tree.leaves(jax.eval_shape(loop.start, world, one_trial)))
    rng, number = np.random.default_rng(0), np.arange(COUNT, dtype=np.int32)
    noise = rng.normal(size=trials.genome.shape) * rng.choice([0, 0.1, 0.3, 1], (COUNT, 1))
    trials = trials._replace(genome=np.float32(trials.genome + noise * trials.genome.std()))
    items = trials, rng.integers(300, size=COUNT, dtype=np.int32), number % arrays
    states = compile_engine("fused", until_it_changes(loop), world, items)(world, items)
    for array in jax.tree.leaves(states.state):  # some cars blow up
        if array.dtype.kind == "f":
            array[::100] = np.nan

    items, one_more = (trials, states), once(lambda world, item: loop.step(world, *item))
    later = (
        compile_engine(name, one_more, world, items)(world, items) for name in ("fused", "xla")
    )
    return {
        jax.tree_util.keystr(path): [np.reshape(x, (COUNT, -1)).astype(float) for x in values]
        for (path, _), *values in zip(
            jax.tree.leaves_with_path(states), *map(jax.tree.leaves, (states, *later)), strict=True
        )
    }


def agree(before, ours, theirs):
    """Whether an array changes alike in both engines, in the steps where it changes at all."""
    same = functools.partial(np.isclose, rtol=0, atol=0, equal_nan=True)
    changed = ~(same(ours, before) & same(theirs, before)).all(axis=1)
    with np.errstate(invalid="ignore"):
        change = np.nan_to_num(np.abs(theirs - before), posinf=0).max(axis=1, keepdims=True)
        # What changes in a car that stands still is mostly rounding, so a usual change counts too.
        change = np.maximum(change, np.median(change[changed]) if changed.any() else 0)
        close = np.abs(ours - theirs) <= 1e-2 * change + 2.0**-22 * np.abs(theirs)
    close |= same(ours, theirs)
    # A last bit can tip a spike over its threshold, or a wheel onto a kerb.
    return close.all(axis=1)[changed].sum() >= 0.95 * changed.sum()


def test_the_engines_agree_step_by_step_all_along_a_race(steps):
    assert [name for name, values in steps.items() if not agree(*values)] == []


def test_the_engines_would_not_agree_if_one_left_any_array_frozen(steps):
    unnoticed = {name for name, (before, _, xla) in steps.items() if agree(before, before, xla)}
    assert unnoticed == set(filter(FIXED_FOR_AN_EPISODE.fullmatch, steps))


@pytest.mark.parametrize("capability", [75, 90], ids=["Turing", "Hopper"])
def test_the_ptx_assembles(race, capability, tmp_path):
    (ptxas,) = (x for x in importlib.metadata.files("nvidia-cuda-nvcc-cu12") if x.name == "ptxas")
    ptx = llvm.build(cuda.module_text(Program(*race)), cuda.chip(capability / 10))
    (tmp_path / "kernel.ptx").write_bytes(ptx)
    command = [ptxas.locate(), f"-arch=sm_{capability}", "-O1", "kernel.ptx"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert (tmp_path / "elf.o").stat().st_size > 10_000


@pytest.mark.parametrize(
    ("chip", "multiply_add"),
    [
        (llvm.Chip("aarch64-unknown-linux-gnu", "generic", "+neon"), r"fmla\sv\d+\.4s"),
        (llvm.Chip("x86_64-unknown-linux-gnu", "x86-64-v4", "+avx512f"), r"vfmadd\w+\s%zmm"),
    ],
    ids=["NEON", "AVX-512"],
)
def test_the_kernel_compiles_to_the_vectors_of_other_chips(race, chip, multiply_add):
    program = Program(*race)
    back_end = regrouping if regrouping.suits(program) else cpu
    text = back_end.module_text(program, chip, cpu.vector_lanes(chip))
    assembly = chip.machine().emit_assembly(llvm.optimise(text, chip))
    assert len(re.findall(multiply_add, assembly)) > 100


@pytest.mark.skipif(devices.on_cpu(), reason="needs a GPU")
def test_a_gpu_runs_the_fused_engine_by_default(tmp_path):
    run = jaxevo.evolve("snn_track1", out=tmp_path, runs=128, generations=50, quiet=True)
    assert (run.summary["engine"], run.summary["device"]) == ("fused", devices.first().device_kind)
    recorded = [champion["fitness"] for champion in run.summary["runs"]]
    assert [row["fitness"] for row in run.evaluate(seed="winning")["results"]] == recorded
