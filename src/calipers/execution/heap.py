"""Handing freed memory back to the system."""

import sys


def trim_heap() -> None:
    """glibc keeps what is freed below its last live block, which after a large merge is hundreds of megabytes."""
    if arrow := sys.modules.get("pyarrow"):  # batches from files were in its own pool
        arrow.default_memory_pool().release_unused()
    if sys.platform == "linux":
        import ctypes

        if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # musl has none, and needs none
            trim(ctypes.c_size_t(0))
