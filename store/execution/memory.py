"""Recognising that memory has run out, which is no bug, whichever way it is reported."""

import errno

OUT_OF_MEMORY = "memory ran out. What the log held before is safe."

# What fails first under a limit on the address space: a library's mapping, a thread's stack, or a C buffer.
_SYMPTOMS = ("failed to map segment", "cannot allocate memory", "can't start new thread", "out of memory")


def is_out_of_memory(error: BaseException | None) -> bool:
    while error is not None:
        if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
            return True
        if isinstance(error, ImportError | RuntimeError) and any(s in str(error).lower() for s in _SYMPTOMS):
            return True
        error = error.__cause__ or error.__context__
    return False
