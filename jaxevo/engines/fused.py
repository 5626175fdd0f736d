"""The fused engine: packs a batch, runs the kernel on all devices, and unpacks the results."""

import hashlib
import math
from collections.abc import Callable

import jax
import numpy as np

from jaxevo._internal import devices, trees, turns
from jaxevo._internal.trees import PyTree, Signature
from jaxevo.engines import sharding, templates
from jaxevo.fused import cpu, cuda, regrouping, translations
from jaxevo.fused.code import INT, UINT, Unsupported, compiler_fault
from jaxevo.fused.crew import Crew, launch
from jaxevo.fused.kernel import Program, call_in_jax
from jaxevo.fused.loop import Loop
from jaxevo.fused.memory import GROUP


class FusedEngine:
    """A loop as one kernel. Raises `Unsupported` if it cannot be one.

    It runs on JAX's default devices, or with `on_cpu` on the CPU even beside a GPU. A launch on one
    GPU that lasts longer than `patience_s` raises a `RuntimeError`. Jobs that take `turns` play
    their items in one batch whenever their kernels and their tables are the same.
    """

    name = "fused"

    def __init__(
        self,
        loop: Loop,
        shared: PyTree,
        items: PyTree,
        on_cpu: bool = False,
        patience_s: float = math.inf,
    ) -> None:
        self._on_cpu, self._patience_s = on_cpu or devices.on_cpu(), patience_s
        self._program = program = Program(loop, shared, items)
        self._shared = Signature("shared", trees.shapes(shared))
        self._item = Signature("items", trees.shapes(items, drop=1))
        self.lanes = lanes(on_cpu)
        self._table = sharding.LastResultCache(self._pack)
        self._capacity = trees.count_items(items) * turns.company()
        self._run: Callable[[np.ndarray, np.ndarray], np.ndarray] = self._run_directly
        obstacle = None if self._on_cpu else cuda.obstacle()
        if obstacle is None:
            obstacle = self._obstacle_to_compile() or self._obstacle_to_launch()
        require_of_all_hosts(obstacle)
        if jax.device_count() > 1 and self._on_cpu == devices.on_cpu():
            table = jax.ShapeDtypeStruct((self._table_words,), UINT)
            rows = jax.ShapeDtypeStruct((self._capacity, program.item.words), UINT)
            self._run = sharding.OverDevices(self._run_inside_xla, table, rows)
            require_of_all_hosts(self._obstacle_to_launch())

    def __call__(self, shared: PyTree, items: PyTree) -> PyTree:
        self._shared.check(shared)
        self._item.check(items, stacked=True)
        rows = self._program.item.pack(items, (trees.count_items(items),))
        table, digest = self._table(shared)

        def play(batches: list[np.ndarray]) -> list[np.ndarray]:
            if len(batches) == 1:
                return [self._run(table, rows)]
            results = self._run(table, np.concatenate(batches))
            return np.split(results, np.cumsum([len(batch) for batch in batches])[:-1])

        alike = self._template.text, self._capacity, digest
        return self._program.result.unpack(turns.together(alike, rows, play))

    @property
    def takes_crew(self) -> bool:
        """Whether a batch is just one launch on this process's cores, which XLA can then make."""
        is_alone = jax.process_count() == turns.company() == 1
        return is_alone and self._run == self._run_directly and type(self.kernel) is cpu.CpuKernel

    def play_in_jax(self, handle: jax.Array, items: PyTree) -> tuple[PyTree, jax.Array]:
        """The results under `jit`, and whether the crew with this handle wants any more."""
        rows = self._program.item.pack_in_jax(items, (trees.count_items(items),))
        results, goes_on = launch(handle, rows, self._program.result.words)
        return self._program.result.unpack(results), goes_on

    def crew(self, shared: PyTree) -> Crew:
        """What runs a computation that calls `play_in_jax`, each time with a full batch."""
        self._shared.check(shared)
        assert isinstance(self.kernel, cpu.CpuKernel)
        return Crew(self.kernel, self._table(shared)[0], self._capacity)

    @property
    def _table_words(self) -> int:
        return self._program.shared.words + GROUP + len(self._template.numbers)

    def _pack(self, shared: PyTree) -> tuple[np.ndarray, bytes]:
        """The kernel's table, and a digest by which other jobs know it for the same as theirs."""
        numbers = self._template.numbers
        table = self._program.shared.pack(shared, padding=GROUP + len(numbers))
        table[len(table) - len(numbers) :] = numbers
        return table, hashlib.sha256(table.data).digest() if turns.company() > 1 else b""

    def _obstacle_to_compile(self) -> str | None:
        """The loop has been traced, so no error from here on is its author's."""
        try:
            self.kernel = self._compile()
        except Unsupported as reason:
            return str(reason)
        except Exception as error:
            return compiler_fault(error)
        return None

    def _compile(self) -> cpu.CpuKernel | cuda.CudaKernel:
        program = self._program
        if not self._on_cpu:
            return cuda.CudaKernel(self._text(cuda.module_text), self._patience_s)
        chip = cpu.host()
        width = cpu.vector_lanes(chip)
        if regrouping.suits(program):
            text = self._text(regrouping.module_text, chip, width)
            return regrouping.RegroupingKernel(text, chip, width, program)
        return cpu.CpuKernel(self._text(cpu.module_text, chip, width), chip, width)

    def _text(self, write: Callable[..., str], *target: object) -> str:
        text = translations.remembered(write, self._program, *target)
        self._template = templates.template(text, self._program.shared.words + GROUP)
        return self._template.text

    def _obstacle_to_launch(self) -> str | None:
        """An empty batch shows now, and not in mid-run, whether the driver takes the kernel."""
        try:
            self._run(
                np.zeros(self._table_words, UINT), np.zeros((0, self._program.item.words), UINT)
            )
        except RuntimeError as error:
            return f"could not be launched ({error})"
        return None

    def _run_directly(self, table: np.ndarray, rows: np.ndarray) -> np.ndarray:
        results = np.empty((len(rows), self._program.result.words), UINT)
        self.kernel.run(table, rows, results, np.array([0, len(rows)], INT))
        return results

    def _run_inside_xla(self, table: jax.Array, rows: jax.Array, count: jax.Array) -> jax.Array:
        return call_in_jax(self.kernel.launch, self._program, table, rows, count)


def lanes(on_cpu: bool = False) -> int:
    """How many items the kernel plays at once on all devices. All processes ask together."""
    if on_cpu or devices.on_cpu():
        return devices.sum_over_processes(cpu.vector_lanes(cpu.host()) * devices.cores())
    multiprocessors = getattr(devices.first(), "core_count", 128) * jax.local_device_count()
    return devices.sum_over_processes(cuda.THREADS_PER_MULTIPROCESSOR * multiprocessors)


def require_of_all_hosts(obstacle: str | None) -> None:
    """All hosts must take the same engine, or they would wait for each other for ever."""
    if devices.sum_over_processes(obstacle is not None):
        raise Unsupported(obstacle or "cannot be launched on another host")
