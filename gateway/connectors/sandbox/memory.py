"""What a box's processes hold together. A resource limit bounds only each of them."""

import os
from contextlib import suppress

import psutil

from gateway.connectors.sandbox.run import SCRATCH

_BYTES_PER_INODE = 1024  # Of the kernel's memory, which a file system's size does not count.


def holds_more_than(most: int, launcher: int) -> bool:
    try:
        processes = psutil.Process(launcher).children(recursive=True)
    except psutil.NoSuchProcess:
        return False
    room = most - (_inodes(processes[0].pid) * _BYTES_PER_INODE if processes else 0)
    # The first sum is quick, but counts a shared page for each that shares it.
    return all(sum(_held(each, exact) for each in processes) > room for exact in (False, True))


def _held(process: psutil.Process, exact: bool) -> int:
    try:
        if process.status() == psutil.STATUS_ZOMBIE:  # Its first thread is. Others may live on.
            process = psutil.Process(max(process.threads(), key=lambda t: t.id != process.pid).id)
        with suppress(psutil.AccessDenied):
            if exact:
                return int(process.memory_full_info().pss)
        return int(process.memory_info().rss)
    except (psutil.NoSuchProcess, ValueError):
        return 0


def _inodes(pid: int) -> int:
    with suppress(OSError):
        systems = [os.statvfs(f"/proc/{pid}/root{folder}") for folder in SCRATCH]
        return sum(system.f_files - system.f_ffree for system in systems)
    return 0
