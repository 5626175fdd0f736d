"""The fused engine: packs a batch, runs the kernel on all devices, and unpacks the results."""

import importlib.util
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

from jaxevo.engines import sharding
from jaxevo.engines.base import Loop, PyTree
from jaxevo.engines.fused import cpu, cuda
from jaxevo.engines.fused.code import INT, UINT, Unsupported
from jaxevo.engines.fused.kernel import Program
from jaxevo.engines.fused.memory import GROUP


class FusedEngine:
    """A loop as one kernel. Raises `Unsupported` if it cannot be one."""

    name = "fused"

    def __init__(self, loop: Loop, shared: PyTree, items: PyTree) -> None:
        self._program = program = Program(loop, shared, items)
        self.lanes, self._kernel = lanes(), _compile(program)
        self._table = sharding.Latest(lambda shared: program.shared.pack(shared, padding=GROUP))
        table = jax.ShapeDtypeStruct((program.shared.words + GROUP,), UINT)
        rows = jax.ShapeDtypeStruct((sharding.count_items(items), program.item.words), UINT)
        try:  # an empty batch shows now, and not in mid-run, whether the driver takes it
            self._run: Callable[[np.ndarray, np.ndarray], np.ndarray] = self._run_directly
            if jax.device_count() > 1:
                self._run = sharding.OverDevices(self._run_inside_xla, table, rows)
            self._run(np.zeros(table.shape, UINT), np.zeros((0, rows.shape[1]), UINT))
        except RuntimeError as error:
            raise Unsupported(f"could not be launched ({error})") from error

    def __call__(self, shared: PyTree, items: PyTree) -> PyTree:
        rows = self._program.item.pack(items, (sharding.count_items(items),))
        return self._program.result.unpack(self._run(self._table(shared), rows))

    def _run_directly(self, table: np.ndarray, rows: np.ndarray) -> np.ndarray:
        results = np.empty((len(rows), self._program.result.words), UINT)
        self._kernel.run(table, rows, results, np.array([0, len(rows)], INT))
        return results

    def _run_inside_xla(self, table: jax.Array, rows: jax.Array, count: jax.Array) -> jax.Array:
        queue = jnp.stack([jnp.zeros_like(count), count])
        results = jax.ShapeDtypeStruct((len(rows), self._program.result.words), UINT)
        outputs = results, jax.ShapeDtypeStruct(queue.shape, queue.dtype)
        launch = buffer_callback(self._kernel.launch, outputs, input_output_aliases={2: 1})
        return launch(table, rows, queue)[0]


def lanes() -> int:
    """How many items the kernel plays at once on all devices. All processes ask together."""
    if sharding.on_cpu():
        return sharding.sum_over_processes(cpu.vector_lanes(cpu.host()) * sharding.cores())
    multiprocessors = sum(getattr(device, "core_count", 128) for device in jax.local_devices())
    return sharding.sum_over_processes(cuda.THREADS_PER_MULTIPROCESSOR * multiprocessors)


def _compile(program: Program) -> cpu.CpuKernel | cuda.CudaKernel:
    if sharding.on_cpu():
        chip = cpu.host()
        width = cpu.vector_lanes(chip)
        return cpu.CpuKernel(cpu.module_text(program, chip, width), chip, width)
    obstacle = _obstacle_to_cuda()
    if sharding.sum_over_processes(obstacle is not None):  # all hosts must take the same engine
        raise Unsupported(obstacle or "cannot run on the GPUs of another host")
    return cuda.CudaKernel(cuda.module_text(program))


def _obstacle_to_cuda() -> str | None:
    device = jax.local_devices()[0]
    if "cuda" not in device.client.platform_version.lower():
        return f"runs on a {device.device_kind}, which is neither a CPU nor CUDA"
    if float(device.compute_capability) < 8:
        return f"runs on a {device.device_kind}, which is older than Ampere"
    if not (importlib.util.find_spec("cuda") and importlib.util.find_spec("cuda.bindings")):
        return "runs on a GPU without the package cuda-bindings (jaxevo[cuda] has it)"
    return None
