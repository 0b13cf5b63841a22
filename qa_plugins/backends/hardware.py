"""What this process may run on, found without importing torch."""

import ctypes
import math
import os
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path

_CGROUP = Path("/sys/fs/cgroup")
# A container's share of the processor: microseconds of work, and the period that they are for.
_QUOTAS = (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"])


def usable_cores() -> int:
    """The least of the process's affinity, its container's quota and OMP_NUM_THREADS."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()]
    for names in _QUOTAS:
        with suppress(OSError, ValueError):
            quota, period = " ".join((_CGROUP / name).read_text() for name in names).split()
            limits.append(math.floor(int(quota) / int(period) + 0.5) or int(int(quota) > 0))
    with suppress(KeyError, ValueError):
        limits.append(int(os.environ["OMP_NUM_THREADS"]))
    return min((limit for limit in limits if limit and limit > 0), default=1)


def may_have_gpu() -> bool:
    """Whether torch is worth asking: it is built for CUDA, and the driver sees a device."""
    torch = PathFinder.find_spec("torch")
    if not (torch and torch.origin and PathFinder.find_spec("allennlp")):
        return False
    if not any(Path(torch.origin).parent.glob("lib/*torch_cuda.*")):
        return False
    try:
        driver = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return False
    count = ctypes.c_int()
    return (
        not (driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))) and count.value > 0
    )
