"""A copy of some buffers, on the device, from which work can be done again."""

from collections.abc import Sequence

from taichi_phys.runtime import backend
from taichi_phys.runtime.language import AnyArray, Template, kernel, ti
from taichi_phys.runtime.memory import Buffer, Memory
from taichi_phys.runtime.recorder import Recorder, replay_of


class Backup:
    def __init__(self, memory: Memory, buffers: Sequence[Buffer]) -> None:
        copies = [memory.zeros(0, *each.shape[1:], dtype=each.python_type) for each in buffers]
        self.save, self.restore = Copying(memory, buffers, copies).run, Copying(memory, copies, buffers).run


class Copying:
    """Makes each target the same as its source, in length too. Taichi's own copy would wait for a GPU."""

    def __init__(self, memory: Memory, sources: Sequence[Buffer], targets: Sequence[Buffer]) -> None:
        self._memory, self._pairs = memory, list(zip(sources, targets, strict=True))
        self._on_device = None if backend.on_cpu() else replay_of(self._record)

    def run(self) -> None:
        for source, target in self._pairs:
            self._memory.match(target, source)
            if not self._on_device:
                target.storage[:] = source.storage
        if self._on_device:
            self._on_device.run()

    def _record(self, recorder: Recorder) -> None:
        for source, target in self._pairs:
            recorder.add("backup", _copy, source, target, nanoseconds=source.__len__)


@kernel
def _copy(serial: Template, source: AnyArray, target: AnyArray) -> None:
    ti.loop_config(serialize=serial)
    for index in range(source.shape[0]):
        target[index] = source[index]
