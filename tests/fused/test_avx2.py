"""The rewrites for AVX2 change the order and the form of a kernel's code, and no value."""

import ctypes
import random

import jax
import numpy as np
import pytest
from llvmlite import binding

import jaxevo
from jaxevo.engines.fused import FusedEngine
from jaxevo.fused import avx2, cpu, llvm, mapping, ordering
from jaxevo.rollout import Trial, rollout
from tests.fused.test_programs import SEED
from tests.fused.test_skipping import COLUMNS, ROWS, program

FLOATS, MASK = "<8 x float>", "<8 x i1>"


@pytest.fixture
def rewritten(monkeypatch, tmp_path):
    """The modules that are rewritten, on a host that is taken to have no AVX-512."""
    host, texts, rewrite = cpu.host(), [], avx2.rewritten
    chip = host._replace(features=host.features.replace("+avx512", "-avx512"))
    monkeypatch.setenv("JAXEVO_CACHE", str(tmp_path))
    monkeypatch.setattr(cpu, "host", lambda: chip)
    monkeypatch.setattr(avx2, "rewritten", lambda text: texts.append(text) or rewrite(text))
    return texts


def order(*lines):
    after = ordering.reordered("".join(f"  {line}\n" for line in lines)).splitlines()
    return [lines.index(line.strip()) for line in after]


def test_other_work_fills_the_wait_for_a_root():
    assert order(
        "%root = call float @llvm.sqrt.f32(float %x)",
        "%twice = fadd float %root, %root",
        "%other = fmul float %y, %y",
    ) == [0, 2, 1]


def test_a_weight_is_loaded_only_when_it_is_needed():
    assert order(
        "%weight = load volatile float, ptr %weights",
        "%root = call float @llvm.sqrt.f32(float %x)",
        "%product = fmul float %root, %weight",
    ) == [1, 0, 2]


def test_a_wide_layer_is_stepped_one_neuron_at_a_time():
    step = ["%v# = fadd float %old#, %u#", "%spike# = fcmp oge float %v#, 30.0"]
    step += ["%reset# = select i1 %spike#, float -65.0, float %v#"]
    step += ["%recovery# = fmul float %old#, %u#"]
    after = order(*(line.replace("#", str(neuron)) for line in step for neuron in range(100)))
    assert sorted(after) == list(range(400))
    places = np.argsort(after).reshape(4, 100)
    assert np.ptp(places, axis=0).max() < 16


def test_a_name_with_a_hyphen_is_not_taken_for_a_shorter_one():
    assert order(
        "%x.pre = fdiv float %x, %y",
        "%x.pre-phi = fadd float %y, %y",
        "%sum = fadd float %x.pre, %y",
        "%other = fadd float %x.pre-phi, %y",
    ) == [0, 1, 3, 2]


@pytest.mark.parametrize("seed", range(20))
def test_only_reads_of_memory_pass_each_other(seed):
    rng = random.Random(seed)
    reads = ["load i32, ptr %p", "call <8 x i32> @llvm.masked.gather.v8i32.v8p0(<8 x ptr> %ps)"]
    writes = [
        "atomicrmw add ptr %p, i32 %v monotonic",
        "load atomic i32, ptr %p seq_cst, align 4",
        "tail call i32 @usleep(i32 %v)",
    ]
    lines, is_write = [], []
    for row in range(40):
        text = rng.choice([*reads, *writes, "store i32 %v, ptr %p", *["fdiv float %v, %v"] * 6])
        text = text.replace("%v", f"%v{rng.randrange(row + 1) - 1}")
        lines.append(f"{text}, align {row}" if "store" in text else f"%v{row} = {text}")
        is_write.append(None if "fdiv" in text else text not in reads)
    after = order(*lines)
    assert sorted(after) == list(range(40)) != after
    for place, row in enumerate(after):
        passed = [is_write[x] for x in after[place:] if x < row and is_write[x] is not None]
        assert is_write[row] is None or not (passed if is_write[row] else any(passed))


def test_masks_keep_their_lanes_through_a_loop(rewritten):
    """Each lane counts its doublings up to 100, and lane 0 is never asked."""
    text = f"""
define void @count(ptr %numbers) {{
begin:
  %first = load {FLOATS}, ptr %numbers, align 4
  br label %turn
turn:
  %x = phi {FLOATS} [%first, %begin], [%doubled, %turn]
  %turns = phi {FLOATS} [zeroinitializer, %begin], [%more, %turn]
  %was.on-lane = phi {MASK} [<i1 false{", i1 true" * 7}>, %begin], [%on, %turn]
  %small = fcmp olt {FLOATS} %x, splat (float 100.0)
  %on = and {MASK} %small, %was.on-lane
  %one = uitofp {MASK} %on to {FLOATS}
  %more = fadd {FLOATS} %turns, %one
  %doubled = fadd {FLOATS} %x, %x
  %any = call i1 @llvm.vector.reduce.or.v8i1({MASK} %on)
  br i1 %any, label %turn, label %end
end:
  store {FLOATS} %more, ptr %numbers, align 4
  ret void
}}
"""
    numbers = np.float32([1, 1, 3, 20, 60, 99, 100, np.nan])
    address = cpu.load(llvm.build(text, cpu.host()), "count")["count"]
    ctypes.CFUNCTYPE(None, ctypes.c_void_p)(address)(numbers.ctypes.data)
    assert numbers.tolist() == [0, 7, 6, 3, 1, 1, 0, 0]
    assert f"phi {MASK}" in rewritten[0]
    assert f"phi {MASK}" not in avx2.rewritten(rewritten[0])


def test_a_mask_is_found_beside_any_constant_and_only_in_its_own_function():
    text = f"""
define {MASK} @masks(i1 %way, {FLOATS} %x) {{
begin:
  %i1 = fcmp olt {FLOATS} %x, zeroinitializer
  br i1 %way, label %other, label %end
other:
  br label %end
end:
  %either = phi {MASK} [ %i1, %begin ], [ <i1 poison, i1 false{", i1 true" * 6}>, %other ]
  %not = xor {MASK} splat (i1 true), %either
  ret {MASK} %not
}}
define i32 @numbers(i32 %x) {{
begin:
  %i1 = add i32 %x, 1
  br label %end
end:
  ret i32 %i1
}}
"""
    after = avx2.rewritten(text)
    binding.parse_assembly(after).verify()
    assert "phi <8 x i32>" in after


@pytest.mark.parametrize("long_from", [0, llvm._LONG_LINES], ids=["long", "short"])
def test_generated_programs_give_the_values_of_jax(long_from, rewritten, monkeypatch):
    monkeypatch.setattr(llvm, "_LONG_LINES", long_from)
    monkeypatch.setattr(mapping, "_MOST_LANES", 8)
    run = program(random.Random(f"{SEED} avx2"), depth=2)
    random_numbers = np.random.default_rng(SEED)
    x, y = random_numbers.integers(-3, 4, (2, 200, ROWS, COLUMNS)).astype(np.float32)
    on = random_numbers.random((200, ROWS, 1)) < 0.5
    ours = jaxevo.fused.vmap(run, strict=True)(x, y, on)
    np.testing.assert_array_equal(ours, jax.jit(jax.vmap(run))(x, y, on))
    assert rewritten


def test_races_are_the_same_bit_for_bit(rewritten, monkeypatch, tmp_path):
    run = jaxevo.load("pretrained:snn_track3")
    genomes = np.resize(run.checkpoint.champions.genome, (16, run.task.policy.genes))
    genomes = genomes + np.random.default_rng(SEED).normal(0, 0.5, genomes.shape).astype(np.float32)
    slots = np.arange(16, dtype=np.int32) % 4
    inputs = run.env.world(np.arange(4)), Trial.of(genomes, slots, slots)

    def races():
        return FusedEngine(rollout(run.env, run.task.policy), *inputs, on_cpu=True)(*inputs)

    ours = races()
    monkeypatch.setenv("JAXEVO_CACHE", str(tmp_path / "plain"))
    monkeypatch.setattr(llvm, "_HUGE_LINES", 0)
    np.testing.assert_equal(tuple(ours), tuple(races()))
    assert len(rewritten) == 1
    assert ours.ticks.max() > 5000
