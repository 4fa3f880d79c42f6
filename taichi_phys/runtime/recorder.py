"""Records a frame's kernel launches once, and replays them without Taichi's Python call path.

A launch costs about 110 µs from Python, 11 µs in a `ti.graph`, and 4 µs when its argument block is filled
once and reused. Taichi leaves that block intact only for host arrays, so a CPU reuses blocks and a GPU
replays a graph.
"""

import time
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from taichi_phys.runtime import backend
from taichi_phys.runtime.compiler import Binary, compile_kernel
from taichi_phys.runtime.language import Compiled, ti
from taichi_phys.runtime.memory import element_type

THREADED_NANOSECONDS = 400_000
"""Waking the CPU's threads takes 60 to 90 µs, so less work than this runs on one."""


class Launch(NamedTuple):
    stage: str
    binary: Binary


class Recorder:
    """Collects launches in order.

    A recorded kernel's first parameter is `serial: Template`, which it hands to `ti.loop_config`.
    """

    def __init__(self) -> None:
        self._launches: list[Launch] = []
        self._binaries: dict[tuple[object, ...], Binary] = {}

    def add(self, stage: str, kernel: Compiled, *arguments: object, nanoseconds: float) -> None:
        """Record a launch that would take about `nanoseconds` on one CPU core; none, if that is zero.

        Whatever its size, the kernel is compiled in every form, so that no other size compiles again.
        """
        key = (kernel, *arguments)
        if key not in self._binaries:
            binary = compile_kernel(kernel, False, *arguments)
            if backend.on_cpu():
                serial = compile_kernel(kernel, True, *arguments)
                binary = serial if nanoseconds < THREADED_NANOSECONDS else binary
            self._binaries[key] = binary
        if nanoseconds > 0:
            self._launches.append(Launch(stage, self._binaries[key]))

    def finish(self) -> "Replay":
        return Replay(self._launches)


class Replay:
    """Recorded launches, ready to run."""

    def __init__(self, launches: list[Launch]) -> None:
        self.launches = launches
        self.run = _prepare([launch.binary for launch in launches])
        """Start all the launches. On a GPU they finish later; reading a buffer waits for them."""

    def profile(self) -> Counter[str]:
        """Run the launches one by one, and return the nanoseconds that each stage took."""
        binaries = {id(launch.binary): launch.binary for launch in self.launches}
        runs = {key: _prepare([binary]) for key, binary in binaries.items()}
        program = backend.program()
        spent: Counter[str] = Counter()
        for stage, binary in self.launches:
            started = time.perf_counter_ns()
            runs[id(binary)]()
            program.synchronize()
            spent[stage] += time.perf_counter_ns() - started
        return spent


def _prepare(binaries: list[Binary]) -> Callable[[], None]:
    if not binaries:
        return lambda: None
    return _reusing_argument_blocks(binaries) if backend.on_cpu() else _as_graph(binaries)


def _reusing_argument_blocks(binaries: list[Binary]) -> Callable[[], None]:
    distinct = {id(binary): binary for binary in binaries}
    blocks = {key: _argument_block(binary) for key, binary in distinct.items()}
    calls = [(binary, blocks[id(binary)]) for binary in binaries]  # a binary keeps its arrays alive

    def run() -> None:
        launch = backend.program().launch_kernel
        for binary, block in calls:
            launch(binary.code, block)

    return run


def _argument_block(binary: Binary) -> Any:
    block = binary.source.make_launch_context()
    for slot, value in enumerate(binary.arguments):
        if isinstance(value, np.ndarray):
            address = value.ctypes.data
            block.set_arg_external_array_with_shape((slot,), address, value.nbytes, value.shape[:1], 0)
        elif isinstance(value, float):
            block.set_arg_float((slot,), value)
        else:
            block.set_arg_int((slot,), int(value))
    return block


def _as_graph(binaries: list[Binary]) -> Callable[[], None]:
    values: dict[str, Any] = {}

    def symbol(value: Any) -> Any:
        kinds = ti.graph.ArgKind
        if isinstance(value, ti.Ndarray):
            values[name := f"array {id(value)}"] = value
            return ti.graph.Arg(kinds.NDARRAY, name, element_type(value.element_shape, value.dtype), ndim=1)
        is_float = isinstance(value, float)
        values[name := repr(value)] = value if is_float else int(value)
        return ti.graph.Arg(kinds.SCALAR, name, ti.f32 if is_float else ti.i32)

    distinct = {id(binary): binary for binary in binaries}
    symbols = {key: [symbol(value) for value in binary.arguments] for key, binary in distinct.items()}
    builder = ti.graph.GraphBuilder()
    for binary in binaries:
        # The public `dispatch` takes no template arguments, and leaks a stand-in for every array.
        builder._graph_builder.dispatch(binary.source, symbols[id(binary)])
    graph = builder.compile()
    return lambda: graph.run(values)
