"""`sandbox: bubblewrap`: the system read-only, one tree, one home, and no network."""

import errno
import os
import platform
import shutil
import struct
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from headwater_gate.base.errors import CannotJudge
from headwater_gate.sandbox.job import Job, Mount, Wrapped

WORKSPACE, HOME = "/workspace", "/home/agent"

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
# Not all of /etc: it can hold registry passwords and machine-wide agent instructions.
_ETC = (
    "alternatives ca-certificates* crypto-policies fonts hosts java* ld.so.* localtime mime.types "
    "nsswitch.conf os-release pki protocols services ssl/certs ssl/*.cnf ssl/*.pem terminfo"
)
# An installed Python package may be a later release of the project, with the fix in it.
_SYSTEM_PACKAGES = ("lib/python3*/*-packages", "lib64/python3*/*-packages")
_ACCOUNTS = {
    "/etc/passwd": f"agent:x:1000:1000::{HOME}:/bin/bash\n".encode(),
    "/etc/group": b"agent:x:1000:\n",
}
_NAMESPACES = ("--unshare-all", "--unshare-user", "--uid", "1000", "--gid", "1000")

# The audit code of each architecture, and its ptrace, process_vm_writev and pidfd_getfd.
_TAKEOVER_CALLS = {
    "x86_64": (0xC000003E, (101, 311, 438)),
    "aarch64": (0xC00000B7, (117, 271, 438)),
}


def _no_takeover_filter() -> bytes:
    """Build a seccomp program that blocks the system calls which take over another process.

    With them, a command could get the CLI's end of the log socket and forge the log.
    """
    architecture, calls = _TAKEOVER_CALLS[platform.machine()]
    load, if_equal, if_at_least, give = 0x20, 0x15, 0x35, 0x06
    allow, deny, first_x32_call = 0x7FFF0000, 0x00050000 | errno.EPERM, 0x40000000
    program = [
        (load, 0, 0, 4),
        (if_equal, 0, len(calls) + 3, architecture),
        (load, 0, 0, 0),
        (if_at_least, len(calls) + 1, 0, first_x32_call),
        *((if_equal, len(calls) - index, 0, call) for index, call in enumerate(calls)),
        (give, 0, 0, allow),
        (give, 0, 0, deny),
    ]
    return b"".join(struct.pack("HBBI", *step) for step in program)


def _readable(content: bytes) -> int:
    """Return a file descriptor from which bubblewrap can read this content."""
    reading, writing = os.pipe()
    os.write(writing, content)
    os.close(writing)
    return reading


def _safe_parts_of_etc() -> list[Mount]:
    mounts = []
    for pattern in _ETC.split():
        mounts += [Mount(path) for path in Path("/etc").glob(pattern) if path.exists()]
    return mounts


def _whole_etc() -> list[Mount]:
    """Mount all of /etc, for an install. Its resolver file is often a link to somewhere else."""
    mounts = [Mount(Path("/etc"))]
    resolver = Path("/etc/resolv.conf").resolve()
    if resolver.exists():
        mounts.append(Mount(resolver))
    return mounts


def _system_package_folders() -> list[Path]:
    folders: list[Path] = []
    for prefix in ("/usr", "/usr/local"):
        for pattern in _SYSTEM_PACKAGES:
            folders += Path(prefix).glob(pattern)
    return folders


class Bubblewrap:
    """Runs jobs in Linux namespaces, where the `hidden` folders look empty."""

    isolates = True
    system_path = "/usr/local/bin:/usr/bin:/bin"

    def __init__(self, hidden: Sequence[Path]) -> None:
        self._program = shutil.which("bwrap")
        self._system = [Mount(Path(folder)) for folder in _SYSTEM if Path(folder).exists()]
        self._etc = _safe_parts_of_etc()
        self._hidden = [folder.resolve() for folder in hidden] + _system_package_folders()

    def problem(self) -> CannotJudge | None:
        otherwise = (
            "or write `sandbox: none` in probes/gate.yml, which lets agents find the real fix"
        )
        if not self._program:
            fix = f"install it (`sudo apt-get install bubblewrap`), {otherwise}"
            return CannotJudge("bubblewrap is not installed", fix, code="sandbox-not-installed")
        if platform.machine() not in _TAKEOVER_CALLS:
            return CannotJudge(
                f"the sandbox does not support {platform.machine()}",
                f"use an x86-64 or Arm64 machine, {otherwise}",
                code="sandbox-unsupported",
            )
        command = [self._program, *_NAMESPACES, "--ro-bind", "/", "/", "--proc", "/proc", "/bin/sh"]
        done = subprocess.run(command, input=b"", capture_output=True)
        if not done.returncode:
            return None
        return CannotJudge(
            f"bubblewrap cannot start: {done.stderr.decode(errors='replace').strip()}",
            "allow user namespaces (on Ubuntu: `sudo sysctl -w "
            f"kernel.apparmor_restrict_unprivileged_userns=0`), {otherwise}",
            code="sandbox-cannot-start",
        )

    def hides(self, path: Path) -> bool:
        return any(map(path.resolve().is_relative_to, self._hidden))

    def tree_path(self, tree: Path) -> str:
        return WORKSPACE

    def home_path(self, home: Path) -> str:
        return HOME

    def wrap(self, job: Job) -> Wrapped:
        seccomp = _readable(_no_takeover_filter())
        argv = [self._program or "bwrap", *_NAMESPACES, "--die-with-parent"]
        argv += ["--seccomp", str(seccomp), "--dev", "/dev", "--proc", "/proc"]
        argv += self._file_system(job)
        descriptors = [seccomp]
        if job.online:
            argv.append("--share-net")
        else:
            for path, text in _ACCOUNTS.items():
                descriptors.append(_readable(text))
                argv += ["--ro-bind-data", str(descriptors[-1]), path]
        # A read-only /proc closes /proc/PID/mem, the other way into the CLI's process.
        argv += ["--remount-ro", "/proc", "--remount-ro", "/"]
        argv += ["--chdir", f"{WORKSPACE}/{job.directory}", "--"]
        return Wrapped(tuple(argv), tuple(descriptors))

    def _file_system(self, job: Job) -> Iterator[str]:
        """Yield the arguments that mount what the job may see, and mask what it may not."""
        etc = _whole_etc() if job.online else self._etc
        shared = dict.fromkeys([*self._system, *etc, *job.resources.mounts])
        own = [(job.temporary, "/tmp"), (job.tree, WORKSPACE), (job.home, HOME)]
        steps = [("--bind", str(source), target) for source, target in own]
        masks: list[tuple[str, ...]] = []
        for mount in shared:
            source, target = mount.source.resolve(), Path(mount.target or mount.source)
            steps.append(("--bind" if mount.writable else "--ro-bind", str(source), str(target)))
            for folder in (*self._hidden, *job.resources.masked):
                is_inside = folder.parts[: len(source.parts)] == source.parts
                if is_inside and folder.is_dir():
                    masks.append(("--tmpfs", str(target / folder.relative_to(source))))
        # Outer folders first, so that a mask covers its mount and a deeper mount shows through.
        for step in sorted([*steps, *masks], key=lambda step: len(Path(step[-1]).parts)):
            yield from step
