"""A seccomp filter that refuses what a function cannot count on. qemu passes the refusals on to its guest."""

import ctypes
import errno
import socket

OPTIONAL = (
    "setpriority",
    "ioprio_set",
    "sched_setaffinity",
    "sched_setattr",
    "sched_setparam",
    "sched_setscheduler",
    "prctl",
    "ptrace",
    "mlock",
    "mlockall",
    "unshare",
    "io_uring_setup",
    "perf_event_open",
)
"""AWS publishes no list, so this one is stricter than Lambda may be."""

_ALLOW, _REFUSE_WITH, _EQUALS = 0x7FFF0000, 0x00050000, 4


class _Comparison(ctypes.Structure):
    _fields_ = (
        ("argument", ctypes.c_uint),
        ("operator", ctypes.c_int),
        ("value", ctypes.c_uint64),
        ("unused", ctypes.c_uint64),
    )


def write_filter(path):
    library = ctypes.CDLL("libseccomp.so.2")
    library.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(library.seccomp_init(_ALLOW))

    def refuse(name, error, *comparisons):
        number = library.seccomp_syscall_resolve_name(name.encode())
        array = (_Comparison * len(comparisons))(*comparisons)
        assert not library.seccomp_rule_add_array(rules, _REFUSE_WITH | error, number, len(array), array), (
            name
        )

    for name in OPTIONAL:
        refuse(name, errno.EPERM)
    refuse("socket", errno.EAFNOSUPPORT, _Comparison(0, _EQUALS, socket.AF_INET6))
    with path.open("wb") as file:
        assert not library.seccomp_export_bpf(rules, file.fileno())
    library.seccomp_release(rules)
