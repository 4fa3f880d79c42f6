"""Records a frame's kernel launches once, and replays them without Taichi's Python call path.

A launch costs about 110 µs from Python, 11 µs in a `ti.graph`, and 4 µs when its argument block is filled
once and reused. Taichi leaves that block intact only for host arrays, so a CPU reuses blocks and a GPU
replays a graph.
"""

import itertools
import time
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from taichi_phys.runtime import backend
from taichi_phys.runtime.compiler import Binary, cache_is_cold, compile_kernel
from taichi_phys.runtime.interludes import Interludes, current_interludes
from taichi_phys.runtime.language import Compiled, ti
from taichi_phys.runtime.memory import Buffer, element_type
from taichi_phys.runtime.profiling import START_UP, charged_to, ledger
from taichi_phys.runtime.spares import compile_spare

THREADED_NANOSECONDS = 400_000
"""Waking the CPU's threads takes 60 to 90 µs, so less work than this runs on one."""

Work: TypeAlias = float | Callable[[], float]
"""The nanoseconds that a launch would take on one CPU core; a function, if that changes from run to run."""

_Prepared: TypeAlias = Callable[[Interludes | None], None]

_loaded: set[int] = set()
"""The ids of the codes that have been launched. The first launch makes their machine code."""
_in_one_form: "weakref.WeakSet[_Launch]" = weakref.WeakSet()


@dataclass(eq=False)
class _Launch:
    stage: str
    kernel: Compiled
    arguments: tuple[object, ...]
    work: Work
    serial: bool | None
    binaries: dict[bool, Binary] = field(default_factory=dict)
    on_cpu: bool = field(default_factory=backend.on_cpu)
    """Asked once, since `form` may be called in every substep."""

    def form(self) -> bool | None:
        """Whether to run serially; None if there is nothing to do."""
        nanoseconds = self.work() if callable(self.work) else self.work
        if nanoseconds <= 0:
            return None
        if self.serial is not None:
            return self.serial
        return nanoseconds < THREADED_NANOSECONDS and self.on_cpu

    def binary(self, serial: bool) -> Binary:
        if serial not in self.binaries:
            with charged_to(START_UP):
                self.binaries[serial] = compile_kernel(self.kernel, serial, *self.arguments)
        return self.binaries[serial]

    def compile_every_form(self) -> None:
        """Only work that varies can need another form in this process."""
        # Taken at once, since the collector may close a dropped simulation's memory between two forms.
        values = [value.storage if isinstance(value, Buffer) else value for value in self.arguments]
        if all(value is not None for value in values):
            compile_form = compile_kernel if callable(self.work) else compile_spare
            for serial in {False, self.on_cpu} if self.serial is None else {self.serial}:
                compile_form(self.kernel, serial, *values)


class Recorder:
    """Collects launches in order.

    A recorded kernel's first parameter is `serial: Template`, which it hands to `ti.loop_config`.
    """

    def __init__(self) -> None:
        self._steps: list[_Launch | Callable[[], object]] = []
        self._distinct: dict[tuple[object, ...], _Launch] = {}

    def add(
        self, stage: str, kernel: Compiled, *arguments: object, nanoseconds: Work, serial: bool | None = None
    ) -> None:
        """`serial` fixes the form: for a kernel that must run in order, or is too slow to compile twice."""
        launch = _Launch(stage, kernel, arguments, nanoseconds, serial)
        self._steps.append(self._distinct.setdefault((kernel, serial, *arguments), launch))

    def call(self, function: Callable[[], object]) -> None:
        """Let the host take a decision between two launches."""
        self._steps.append(function)

    def finish(self) -> "Replay":
        parts: list[Callable[[], object]] = []
        for is_launch, steps in itertools.groupby(self._steps, lambda step: isinstance(step, _Launch)):
            group: list[Any] = list(steps)
            parts += [_Batch(group).run] if is_launch else group
        return Replay(parts, list(self._distinct.values()))


class Replay:
    """Recorded launches, ready to run."""

    def __init__(self, parts: list[Callable[[], object]], launches: list[_Launch]) -> None:
        self._parts = parts
        for launch in launches:
            if not callable(launch.work) and (form := launch.form()) is not None:
                launch.binary(form)
        # A cold cache gets every form now, so that no other size compiles again. A warm one has them.
        _in_one_form.update(launches)
        while _in_one_form and cache_is_cold():
            with charged_to(START_UP):
                _in_one_form.pop().compile_every_form()

    def run(self) -> None:
        """Start all the launches. On a GPU they finish later; reading a buffer waits for them."""
        for part in self._parts:
            part()


def replay_of(record: Callable[[Recorder], object]) -> Replay:
    record(recorder := Recorder())
    return recorder.finish()


class _Batch:
    """Launches that follow each other without the host."""

    def __init__(self, launches: list[_Launch]) -> None:
        self._launches, distinct = launches, dict.fromkeys(launches)
        self._varying = [launch for launch in distinct if callable(launch.work)]
        arguments = (value for launch in distinct for value in launch.arguments)
        self._buffers = list(dict.fromkeys(value for value in arguments if isinstance(value, Buffer)))
        self._versions: list[int] = []
        self._prepared: dict[tuple[bool | None, ...], _Prepared] = {}

    def run(self) -> None:
        if (versions := [buffer.version for buffer in self._buffers]) != self._versions:
            self._versions, self._prepared = versions, {}
        is_timed = ledger.get() is not None
        forms = is_timed, *(launch.form() for launch in self._varying)
        if forms not in self._prepared:
            self._prepared[forms] = (_one_by_one if is_timed else _together)(self._chosen())
        self._prepared[forms](current_interludes())

    def _chosen(self) -> list[tuple[str, Binary]]:
        forms = {launch: launch.form() for launch in dict.fromkeys(self._launches)}
        chosen = [(launch, forms[launch]) for launch in self._launches]
        return [(launch.stage, launch.binary(form)) for launch, form in chosen if form is not None]


def _together(chosen: list[tuple[str, Binary]]) -> _Prepared:
    _loaded.update(id(binary.code) for _, binary in chosen)
    return _prepare([binary for _, binary in chosen])


def _one_by_one(chosen: list[tuple[str, Binary]]) -> _Prepared:
    runs = {key: _prepare([binary]) for key, binary in {id(b): b for _, b in chosen}.items()}
    calls = [(stage, runs[id(binary)], id(binary.code)) for stage, binary in chosen]

    def run(interludes: Interludes | None) -> None:
        spent, wait = ledger.get(), backend.program().synchronize
        assert spent is not None
        for stage, launch, code in calls:
            started = time.perf_counter_ns()
            launch(None)
            wait()
            spent[stage if code in _loaded else START_UP] += time.perf_counter_ns() - started
            _loaded.add(code)
            if interludes:
                interludes.offer()

    return run


def _prepare(binaries: list[Binary]) -> _Prepared:
    if not binaries:
        return lambda _: None
    return _reusing_argument_blocks(binaries) if backend.on_cpu() else _as_graph(binaries)


def _reusing_argument_blocks(binaries: list[Binary]) -> _Prepared:
    distinct = {id(binary): binary for binary in binaries}
    shared = {key: (binary.code, _argument_block(binary)) for key, binary in distinct.items()}
    calls = [shared[id(binary)] for binary in binaries]

    def run(interludes: Interludes | None) -> None:
        launch = backend.program().launch_kernel
        for code, block in calls:
            launch(code, block)
            if interludes:
                interludes.offer()

    return run


def _argument_block(binary: Binary) -> Any:
    block = binary.source.make_launch_context()
    for slot, value in enumerate(binary.arguments):
        if isinstance(value, Buffer):
            array = value.storage
            block.set_arg_external_array_with_shape(
                (slot,), array.ctypes.data, array.nbytes, array.shape[:1], 0
            )
        elif isinstance(value, float):
            block.set_arg_float((slot,), value)
        else:
            block.set_arg_int((slot,), int(value))
    return block


def _as_graph(binaries: list[Binary]) -> _Prepared:
    values: dict[str, Any] = {}

    def symbol(value: Any) -> Any:
        kinds = ti.graph.ArgKind
        if isinstance(value, Buffer):
            values[name := f"array {id(value)}"] = array = value.storage
            return ti.graph.Arg(kinds.NDARRAY, name, element_type(array.element_shape, array.dtype), ndim=1)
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

    def run(interludes: Interludes | None) -> None:
        graph.run(values)
        if interludes:
            interludes.offer()

    return run
