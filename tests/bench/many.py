"""A folder of 1,000 models, mounted under a limit of 1,024 descriptors."""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path

from support.settings import BINARY, FIXTURES

from .measure import Memory, modelfs, run, seconds

COUNT = 1000
LIMIT = "prlimit", "--nofile=1024"
MIXED = ("net.h5", "net.keras", "net.safetensors", "net.pt", "net_savedmodel")


def make_folder(folder, names):
    for number in range(COUNT):
        (source,) = FIXTURES.glob(f"*/models/{names[number % len(names)]}")
        copy = shutil.copytree if source.is_dir() else shutil.copyfile
        copy(source, folder / f"{number}-{source.name}")


def descriptors_of(mount_point):
    """What the daemon of this mount has open."""
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            if os.fsencode(mount_point) in Path("/proc", pid, "cmdline").read_bytes().split(b"\0"):
                return [os.readlink(link) for link in Path("/proc", pid, "fd").iterdir()]
    raise AssertionError(f"no daemon serves {mount_point}")


def measure(folder, mnt):
    listing = seconds(run, *LIMIT, BINARY, folder, mnt, "-o", "all")
    try:
        listing += seconds(run, "ls", "-l", mnt)
        assert len(os.listdir(mnt)) == COUNT
        opened = sum(path.startswith(str(folder)) for path in descriptors_of(mnt))
        with Memory() as memory:
            walking = seconds(run, "ls", "-lR", mnt)
        return listing, opened, walking, len(descriptors_of(mnt)), memory.peak
    finally:
        modelfs("umount", mnt)


def print_many(work_folder):
    print(
        "\n| 1,000 models | Mount and `ls -l`, seconds | Files open then (target 0) "
        "| `ls -lR`, seconds | Descriptors then (limit 1,024) | Peak MiB (target 256) |\n"
        + "|---" * 6
        + "|"
    )
    for label, names in (("Keras .h5", MIXED[:1]), ("five formats", MIXED)):
        with tempfile.TemporaryDirectory(dir=work_folder) as scratch:
            folder = Path(scratch, "models")
            folder.mkdir()
            make_folder(folder, names)
            listing, opened, walking, descriptors, peak = measure(folder, Path(scratch, "mnt"))
        figures = f"{listing:.3g} | {opened} | {walking:.3g} | {descriptors} | {peak / 2**20:.0f}"
        print(f"| {label} | {figures} |", flush=True)
