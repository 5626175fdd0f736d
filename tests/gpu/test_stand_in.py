"""The real PTX, through the real launcher and cuda-bindings, on a stand-in driver."""

import functools
import gc
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_array_equal, assert_equal

import jaxevo
from benchmarks.throughput import individuals, task_of
from jaxevo.engines import placement
from jaxevo.engines.first_use import differing
from jaxevo.engines.fused import FusedEngine
from jaxevo.engines.select import compile_engine
from jaxevo.fused import cuda, quotients
from jaxevo.fused.code import Unsupported
from jaxevo.fused.kernel import Program
from jaxevo.fused.loop import Loop
from jaxevo.rollout import Trial, rollout
from tests.fused import cases
from tests.fused.programs import once
from tests.gpu import ptx
from tests.studies import test_sharing as sharing
from tests.toy import evolve

# Halves a distance until it is small. Items differ in length, and each reads the table.
WALK = Loop(
    start=lambda table, item: (item[0], jnp.int32(0)),
    step=lambda table, item, at: (jnp.sqrt(at[0]) / table[at[1] % 5] + item[1], at[1] + 1),
    done=lambda at: at[1] >= 40 * jnp.minimum(at[0], 1.0),
    finish=lambda at: at,
)
WALKS_FUEL = 300_000  # enough for a sound kernel, and soon spent by one that hangs
TABLE = np.float32([1.5, 3, 1.25, 7, 2])
ITEMS = tuple(np.random.default_rng(0).uniform(0.01, 0.9, (2, 1100)).astype(np.float32))


@functools.cache
def walks():
    """`WALK` in NumPy."""
    x, ticks = ITEMS[0], np.zeros(len(ITEMS[0]), np.int32)
    while (going := ticks < np.float32(40) * np.minimum(x, 1)).any():
        x, ticks = np.where(going, np.sqrt(x) / TABLE[ticks % 5] + ITEMS[1], x), ticks + going
    return x, ticks


def assert_walks(engine, counts=(1, 33, 1100)):
    for count in counts:
        found = engine(TABLE, tuple(x[:count] for x in ITEMS))
        assert_equal(found, tuple(x[:count] for x in walks()))


def assert_said(machine, *words):
    assert len(machine.said) == 1 and all(x in machine.said[0] for x in words), machine.said


@pytest.mark.parametrize("capability", [75, 90], ids=["Turing", "Hopper"])
def test_every_item_gets_its_own_result_in_a_batch_of_any_size(machine, capability):
    machine.become(capability)
    machine.driver.fuel = WALKS_FUEL
    assert_walks(compile_engine("auto", WALK, TABLE, ITEMS), (1, 0, 33, 1100, 2))
    assert_equal((machine.said, machine.driver.launches[-5:]), ([], [32, 32, 64, 1120, 32]))


def test_threads_can_each_launch_a_kernel_of_their_own(machine):
    with ThreadPoolExecutor(3) as threads:
        engines = [compile_engine("fused", WALK, TABLE, ITEMS) for _ in range(3)]
        list(threads.map(assert_walks, engines))


def test_settings_share_a_kernel_and_a_launch(machine):
    numbers = [*sharing.NUMBERS[:3], sharing.NUMBERS[0]]
    assert len(sharing.assert_one_kernel_plays_all_as_their_own_would(numbers)) == 1
    assert 128 in machine.driver.launches  # the 50 and 47 items of the first and the last


def test_a_launch_inside_xla_takes_its_buffers_and_its_stream(machine):
    engine, driver = FusedEngine(WALK, TABLE, ITEMS), machine.driver

    def run(*arrays):
        buffers = []
        for array in arrays:
            driver.memory[array.ctypes.data] = array.reshape(-1).view(np.uint8)
            about = {"data": (array.ctypes.data, False), "shape": array.shape}
            buffers.append(SimpleNamespace(__cuda_array_interface__=about))
        table, rows, results, queue = buffers
        engine.kernel.launch(SimpleNamespace(stream=2), (results, queue), table, rows, queue)
        assert_equal(driver.streams[2].wait(), 0)

    machine.patch.setattr(engine.kernel, "run", run)
    assert_walks(engine)


def test_a_kernel_gives_its_memory_back(machine):
    before = set(machine.driver.memory)
    assert_walks(compile_engine("fused", WALK, TABLE, ITEMS))
    gc.collect()
    for stream in list(machine.driver.streams.values()):
        stream.wait()
    assert_equal(set(machine.driver.memory) - before, set())


BASIC_RULES = [(group, 90) for group in ("arithmetic", "functions", "indexing", "control")]


@pytest.mark.parametrize(("group", "capability"), [*BASIC_RULES, ("arithmetic", 75)])
def test_the_rules_give_the_cpus_values(machine, group, capability):
    """The rules for arrays and algebra are made of these."""
    machine.become(capability)
    shared, items = cases.inputs()
    loop = once(cases.all_cases(group))
    gpu, cpu = (FusedEngine(loop, shared, items, x)(shared, items) for x in (False, True))
    for name in cpu:
        for ours, theirs in zip(*map(jax.tree.leaves, (gpu[name], cpu[name])), strict=True):
            if ours.dtype == np.float32:  # but for the last bits of the tiniest quotients
                np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-36, err_msg=name)
            else:
                assert_array_equal(ours, theirs, name)


def churn(x):
    """A loop that is long enough for its idle numbers to be parked."""
    return jax.lax.fori_loop(0, 3, lambda _, y: jnp.sin(y[::-1]) + jnp.cos(y), x[:16]).sum()


def keep_past_loops(limit, item):
    """Floats, integers and booleans outlive a loop, a loop in a branch and a loop in a loop."""
    kept = item * item[0], (9 * item).astype(jnp.int32), item > limit
    after = [churn(item)]
    after.append(jax.lax.cond(item[1] > 0, lambda: churn(-item) * kept[0], lambda: kept[0] + 1))
    after.append(jax.lax.fori_loop(0, 2, lambda _, x: churn(x) * (x + kept[1]) / 99, after[-1]))
    return after, [jnp.where(kept[2], x, after[0]) for x in kept[:2]]


def test_parked_numbers_come_back_as_they_were(machine):
    given = np.float32(0.2), np.random.default_rng(0).normal(size=(70, 40)).astype(np.float32)
    loop = Loop.once(keep_past_loops)
    text = cuda.module_text(Program(loop, *given))
    parked = re.findall(r"%parked(\d+)\S+ = load volatile (\w+)", text)
    assert [len(set(column)) for column in zip(*parked, strict=True)] == [3, 3]  # loops and types
    assert_equal(*(FusedEngine(loop, *given, on_cpu)(*given) for on_cpu in (False, True)))


def race(experiment, count=33):
    task = task_of(experiment)
    slots = np.arange(count, dtype=np.int32) % 2
    trials = Trial.of(individuals(experiment, task, count), slots, slots)
    return rollout(task.env, task.policy), task.env.world(slots[:2]), trials


def first_ticks(loop, ticks):
    return loop._replace(done=lambda play: loop.done(play) | (play.ticks >= ticks))


@pytest.mark.parametrize("experiment", ["snn_track3", "carracing_ga"])
def test_races_are_the_cpus_bit_for_bit(machine, experiment):
    loop, world, trials = race(experiment)
    loop = first_ticks(loop, 200)
    gpu = compile_engine("fused", loop, world, trials)(world, trials)
    assert_equal(gpu, FusedEngine(loop, world, trials, on_cpu=True)(world, trials))
    assert gpu.ticks.max() > 100


def test_last_bits_raise_no_alarm_though_they_change_whole_races(machine):
    machine.driver.rough = True
    machine.patch.setenv("JAXEVO_CACHE", str(machine.folder / "of a rough compiler"))
    machine.patch.setattr(quotients, "_refine", lambda code, estimate, *_: estimate)
    loop, world, trials = race("snn_track3")
    loop = first_ticks(loop, 200)
    gpu = compile_engine("fused", loop, world, trials)(world, trials)
    cpu = FusedEngine(loop, world, trials, on_cpu=True)(world, trials)
    assert differing(gpu, cpu, tolerance=0).mean() > 0.5


ADD, VOTE = r"(atom\.global\.)add(\.u32.*, )1;", r"vote\.sync\.any"
FAULTS_IN_PTX = {
    "the atomic skips items": (ADD, r"\1add\g<2>2;"),
    "the atomic adds nothing": (ADD, r"\1add\g<2>0;"),
    "the atomic exchanges": (ADD, r"\1exch\g<2>1;"),
    "a warp leaves when one thread is idle": (VOTE, "vote.sync.all", 0),
    "a warp ticks until all have finished": (VOTE, "vote.sync.all", 1),
    "a vote has half a mask": (r"(vote.*), -1;", r"\1, 65535;", 1),
    "the table is read from the items": (r"\[kernel_param_0\]", "[kernel_param_1]"),
    "results go to the items": (r"\[kernel_param_2\]", "[kernel_param_1]"),
    "the last item is left out": (r"(ld\.volatile\S+\s+(%r\d+).*;)", r"\1 add.s32 \2, \2, -1;"),
    "a root is rough": (r"(rsqrt\S+\s+(%r\d+).*;)", r"\1 mul.rn.ftz.f32 \2, \2, 0f3F900000;"),
    "a sum is a difference": (r"add(\.rn\.ftz\.f32)", r"sub\1"),
}
FAULTS_IN_LAUNCHER = {
    "arguments are reversed": ("np.array(pointers,", "np.array(pointers[::-1],"),
    "arguments are swapped": ("np.array(pointers,", "np.array([*pointers[1::-1], *pointers[2:]],"),
    "the table is not uploaded": ("buffer is not self._uploaded", "buffer is not table"),
    "half the results come back": (
        "pointers[2], size,",
        "pointers[2], size // 2,",
    ),
    "the wrong buffer comes back": ("address, pointers[2],", "address, pointers[1],"),
    "the kernel is never launched": ("self._enqueue(stream.handle,", "min(0, 0) and (stream,"),
    "blocks are too large": ("(_WARP, 1, 1)", "(_WARP, _WARP, 1)"),
}


def seed(machine, fault):
    machine.driver.fuel = WALKS_FUEL
    if fault in FAULTS_IN_PTX:
        machine.seed_in_ptx(*FAULTS_IN_PTX[fault])
    else:
        machine.seed_in_launcher(*FAULTS_IN_LAUNCHER[fault])


@pytest.mark.parametrize("fault", [*FAULTS_IN_PTX, *FAULTS_IN_LAUNCHER])
def test_a_seeded_fault_fails_a_test_and_the_check_at_first_use(machine, fault):
    seed(machine, fault)
    with pytest.raises((AssertionError, RuntimeError, Unsupported)):
        assert_walks(FusedEngine(WALK, TABLE, ITEMS))
    assert_walks(compile_engine("auto", WALK, TABLE, ITEMS))
    assert_said(machine, "Using the fused engine on the CPU, because the rollout")
    with pytest.raises(jaxevo.InputError, match=r"failed its check|could not be launched"):
        assert_walks(compile_engine("fused", WALK, TABLE, ITEMS))


def test_the_check_sees_a_wrong_state_behind_right_measures(machine):
    seed(machine, "a sum is a difference")
    loop = WALK._replace(done=lambda at: (at[1] >= 99) | (at[0] > 1e9), finish=lambda at: at[1])
    with pytest.raises(jaxevo.InputError, match="differ from the CPU's"):
        compile_engine("fused", loop, TABLE, ITEMS)(TABLE, ITEMS)


def test_the_check_gives_up_on_a_kernel_that_hangs(machine):
    seed(machine, "the atomic adds nothing")
    machine.driver.fuel = 10**8
    engine = compile_engine("auto", WALK, TABLE, ITEMS)
    engine._kernel.patience_s = 0.01
    assert_walks(engine)
    assert_said(machine, "did not end within 0.01 s")


def test_a_pass_is_remembered_for_that_kernel_on_that_kind_of_gpu(machine):
    def is_checked(loop=WALK):
        compile_engine("fused", loop, TABLE, ITEMS)(TABLE, ITEMS)
        return machine.driver.launches[-2] == 96

    assert_equal([is_checked(), is_checked()], [True, False])
    assert is_checked(WALK._replace(finish=lambda at: at[0]))
    machine.gpu.device_kind = "Another"
    assert_equal([is_checked(), is_checked()], [True, False])


def test_ctrl_c_waits_for_no_kernel_and_empties_the_queue(machine):
    machine.driver.fuel = 10**9
    loop = Loop(lambda _, n: n, lambda _, n, left: left - 1, lambda left: left == 0, lambda x: x)
    items = np.full(2**15, 2 * 10**4, np.int32)
    engine = FusedEngine(loop, (), items)
    stream = machine.driver.streams[int(engine.kernel._stream.handle)]

    def interrupt(_, frame):
        """A signal cannot enter a real driver, and neither may it enter ours."""
        if frame.f_code is cuda._Stream.wait.__code__:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, 0.02, 0.002)
    with pytest.raises(KeyboardInterrupt):
        engine((), items)
    assert_equal(stream.wait(), 0)  # the whole queue would have run out of fuel
    assert_array_equal(engine((), np.int32([3, 4])), [0, 0])


def test_auto_plays_a_small_batch_on_the_cpu_and_says_so_once(machine):
    run = evolve(machine.folder / "run", generations=3, validation={"episodes": 2})
    assert_equal((run.summary["device"], machine.driver.launches), ("cpu", []))
    assert_said(machine, "on the CPU, because a batch has 15 episodes", "engine=fused")


@pytest.mark.parametrize("began_on", ["cpu", "Stand-in"])
def test_a_run_keeps_its_chip_whatever_the_rule_says_later(machine, began_on):
    limits = [16, 15] if began_on == "cpu" else [15, 16]
    machine.patch.setattr(placement, "KERNEL_ON_GPU_FROM", limits[0])
    evolve(machine.folder / "run", generations=3)
    machine.patch.setattr(placement, "KERNEL_ON_GPU_FROM", limits[1])
    machine.driver.launches.clear()
    run = jaxevo.resume(machine.folder / "run", generations=6, trust=True, quiet=True)
    assert_equal(run.summary["device"], began_on)
    assert_equal(bool(machine.driver.launches), began_on != "cpu")
    machine.driver.launches.clear()
    found = [result["fitness"] for result in run.evaluate(seed="winning")["results"]]
    assert_equal(found, [champion["fitness"] for champion in run.summary["runs"]])
    assert_equal(bool(machine.driver.launches), began_on != "cpu")


def test_a_training_whose_gpu_fails_goes_on_as_on_the_cpu(machine):
    right = evolve(machine.folder / "cpu", generations=5)
    machine.patch.setattr(placement, "KERNEL_ON_GPU_FROM", 1)
    machine.said.clear()
    seed(machine, "the atomic skips items")
    run = evolve(machine.folder / "gpu", generations=5)
    assert run.metrics.equals(right.metrics) and run.summary["device"] == "cpu"
    assert_said(machine, "failed its check on the GPU")


@pytest.mark.parametrize(("batch", "name"), [(2**14 - 1, "fused"), (2**14, "xla")])
def test_a_gpu_that_is_too_old_leaves_the_cpus_kernel_and_xla(machine, batch, name):
    machine.become(70)
    items = jax.tree.map(lambda x: np.resize(x, batch), ITEMS)
    engine = compile_engine("auto", WALK, TABLE, items)
    assert_equal((engine.name, engine(TABLE, ITEMS)[1]), (name, walks()[1]))
    assert_said(machine, f"Using the {name} engine", "older than Turing")


def test_xla_multiplies_matrices_in_full_float32(machine):
    loop = once(lambda matrix, x: matrix @ x)
    engine = compile_engine("xla", loop, np.eye(9, dtype="float32"), np.ones((9, 9), "float32"))
    assert "operand_precision={highest,highest}" in engine._run._compiled.as_text()


@pytest.mark.parametrize(
    "line", ["tanh.approx.f32 %r1, %r1", "add.sat.s32 %r1, %r1, 1", "mul.rn.f32 %r1, %r1, %r1"]
)
def test_the_translator_refuses_what_it_does_not_know(line):
    head = ".version 7.0 .target sm_80 .address_size 64 .visible .entry kernel(.param .u64 p)"
    assert ptx.translate(head + " { .reg .b32 %r<2>; add.s32 %r1, %r1, 1; ret; }")
    with pytest.raises(ptx.Untranslatable, match=line):
        ptx.translate(head + f" {{ .reg .b32 %r<2>; {line}; ret; }}")
