"""Finding a kernel in Taichi's disk cache without reading its body, which is half of a warm start.

Taichi files a kernel under a hash of its settings, parameters and statements. It works that hash out the
first time that it is asked to compile the kernel, and keeps it. So we ask early, when the only statement
is a label: an empty `if` whose condition holds the body's fingerprint.

- If the cache has it, that is the whole kernel, and the body is never read.
- If not, Taichi tries to compile the label and refuses, because its condition has no type yet. We then give
  it one and add the body. The label is optimised away, and the result is filed under the hash from before.

A label alone can thus never be compiled or stored. The files, their locks and checksums stay Taichi's own.
"""

import functools
import operator
from typing import Any

import numpy as np

from taichi_phys.runtime import backend
from taichi_phys.runtime.language import ti

_core = ti.lang.util._ti_core

Refusal = _core.TaichiTypeError
"""What compiling raises while a label is open, if the cache does not have the kernel."""


class Label:
    """The first statement of the kernel that is being read."""

    def __init__(self, builder: Any, fingerprint: bytes) -> None:
        words = [ti.lang.expr.Expr(word) for word in np.frombuffer(fingerprint, np.int32).tolist()]
        mixed = functools.reduce(operator.xor, words).ptr
        self._condition = _core.expr_cmp_ne(mixed, mixed)
        builder.begin_frontend_if(self._condition, _core.DebugInfo(""))
        for begin_branch in builder.begin_frontend_if_true, builder.begin_frontend_if_false:
            begin_branch()
            builder.pop_scope()

    def close(self) -> None:
        """Let the kernel compile."""
        self._condition.type_check(backend.program().config())
