"""A handler that reports what its sandbox forbids, so that a limit which is not in force is noticed."""

import errno
import os
import platform
import socket
import sysconfig
import threading
import time

_ticks = [time.monotonic()]


def _tick():
    while True:
        time.sleep(0.01)
        _ticks.append(time.monotonic())


threading.Thread(target=_tick, daemon=True).start()


def _refusal(action, *arguments):
    try:
        action(*arguments)
    except OSError as error:
        return errno.errorcode[error.errno]
    return None


def _most_descriptors():
    held = []
    while not _refusal(lambda: held.append(os.dup(0))):
        pass
    for descriptor in held:
        os.close(descriptor)
    return max(held) + 1


def handler(event, _context):
    return {
        "platform": [
            platform.machine(),
            sysconfig.get_python_version(),
            platform.libc_ver()[1],
        ],
        "writing": [_refusal(os.mkdir, f"{folder}/new") for folder in ("", "/var/task", "/opt", "/dev/shm")],
        "descriptors": _most_descriptors(),
        "setpriority": _refusal(os.setpriority, os.PRIO_PROCESS, 0, 19),
        "ipv6": _refusal(socket.socket, socket.AF_INET6),
        "icmp": [
            bool(_refusal(socket.socket, socket.AF_INET, kind, socket.IPPROTO_ICMP))
            for kind in (socket.SOCK_RAW, socket.SOCK_DGRAM)
        ],
        "ran_while_frozen": any(event["from"] < tick < event["until"] for tick in _ticks),
    }
