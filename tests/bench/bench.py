"""Runs modelfs and its peers in turn, and prints a Markdown table of median ratios."""

import argparse
import contextlib
import itertools
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from support.settings import BINARY

from . import growth
from .inplace import Patches
from .inputs import PEERS, TENSORFLOW, Inputs, loader_python
from .many import print_many
from .measure import (
    Result,
    Unavailable,
    evict,
    files_of,
    modelfs,
    mounted,
    mounted_bare,
    mounted_zeros,
    run,
    seconds,
)

MIB = 1 << 20


class Bench:
    """Each method gives one side of a row."""

    def __init__(self, folder):
        self.inputs = Inputs(folder)
        self.folder = folder

    def cat_tensors(self, name, cold=False, mount=mounted):
        with mount(self.inputs[name], self.folder / "a") as mnt:
            tensors = [path for path in files_of(mnt) if path.name != ".shapes"]
            if cold:
                evict(self.inputs[name])
            return seconds(run, "cat", *tensors)

    def cat_file(self, name, cold=False):
        if cold:
            evict(self.inputs[name])
        return seconds(run, "cat", *files_of(self.inputs[name]))

    def python(self, function, name, python=sys.executable):
        return seconds(run, python, PEERS, function, self.inputs[name])

    def command(self, *words):
        paths = [self.inputs[word] if word in self.inputs.makers else word for word in words]
        return seconds(modelfs, *paths[1:]) if words[0] == "modelfs" else seconds(run, *paths)

    def list_variables(self):
        return self.python("list_variables", "saved_model", loader_python(TENSORFLOW))

    def torch(self, function, name):
        return self.python(function, name, loader_python("torch"))

    def rename_with_torch(self, name):
        with self.scratch_copy(name) as copy:
            return seconds(run, loader_python("torch"), PEERS, "rename_state_dict", copy)

    def summary(self, *command, status=0):
        models = self.inputs["400.safetensors"], self.inputs["tuned.safetensors"]
        return seconds(lambda: run(*command, *models, status=status))

    def diff_mounts(self, mount=mounted):
        with (
            mount(self.inputs["keras.h5"], self.folder / "a") as a,
            mount(self.inputs["copy.h5"], self.folder / "b") as b,
        ):
            return seconds(run, "diff", "-r", a, b)

    def mount(self, name):
        with contextlib.ExitStack() as stack:
            return seconds(stack.enter_context, mounted(self.inputs[name], self.folder / "a"))

    def mount_and_list(self, name, mount=mounted):
        model = self.inputs[name]
        with contextlib.ExitStack() as stack:
            return seconds(
                lambda: run("ls", "-lR", stack.enter_context(mount(model, self.folder / "a")))
            )

    @contextlib.contextmanager
    def scratch_copy(self, name, folder=None):
        with tempfile.TemporaryDirectory(dir=folder or self.folder) as scratch:
            copy = Path(scratch, name)
            run("cp", "-r", self.inputs[name], copy)
            run("sync", "-f", copy)
            yield copy

    def copy_and_sync(self, name):
        model = self.inputs[name]
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            run("sync", "-f", scratch)
            copying = seconds(run, "cp", "-r", "--reflink=never", model, scratch)
            return copying + seconds(run, "sync", *files_of(Path(scratch)))

    def replace_by_copy(self, name):
        """The least that a safe rewrite of one file can do: it also frees the old file."""
        with self.scratch_copy(name) as old:
            new = old.with_name("new")
            steps = ("cp", "--reflink=never", old, new), ("sync", new), ("mv", new, old)
            return sum(seconds(run, *step) for step in steps)

    def move(self, name, old, new):
        with self.scratch_copy(name) as copy, mounted(copy, self.folder / "a") as mnt:
            return seconds(run, "mv", mnt / old, mnt / new)

    def rename_all(self, name, expression="s/^layer_/block_/"):
        with self.scratch_copy(name) as copy:
            return seconds(modelfs, "rename", copy, expression)

    def convert(self, name, new, *options):
        model = self.inputs[name]
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            run("sync", "-f", scratch)
            return seconds(modelfs, "convert", *options, model, f"{scratch}/{new}")

    def list_beside(self, busy):
        """The time of an `ls -l` that the kernel cannot answer, while statistics are made or not."""
        with mounted(self.inputs["one.safetensors"], self.folder / "a") as mnt:
            reader = ["cat", mnt / ".modelfs/stats/layer_0/kernel"] if busy else ["sleep", "0.1"]
            times = []
            with subprocess.Popen(reader, stdout=subprocess.DEVNULL) as process:
                while not times or process.poll() is None:
                    times.append(seconds(run, "ls", "-lR", mnt / ".modelfs/npy"))
            return statistics.median(times)


def side(method, *arguments):
    return lambda: method(*arguments)


def rows(b):
    """Yields the work, the peer, the target, and a function for each side."""
    large = {"Keras .h5": "keras.h5", "SavedModel": "saved_model", "safetensors": "400.safetensors"}
    for cold, target in ((False, 2.0), (True, 1.2)):
        for label, name in large.items():
            work = f"`cat` every tensor, {label}" + (", cold" if cold else "")
            sides = side(b.cat_tensors, name, cold), side(b.cat_file, name, cold)
            yield work, "`cat` of the file", target, *sides
    sides = side(b.cat_tensors, "keras.h5"), side(b.python, "read_all", "keras.h5")
    yield "`cat` every tensor, against h5py", "h5py", 1.0, *sides
    sides = side(b.cat_tensors, "gzip.h5"), side(b.python, "read_all", "gzip.h5")
    yield "`cat` every tensor, gzip-chunked", "h5py", 1.0, *sides

    h5diff = side(b.command, "h5diff", "keras.h5", "copy.h5")
    yield "`diff -r` of two mounts", "`h5diff`", 0.5, b.diff_mounts, h5diff
    ours = side(b.command, "modelfs", "diff", "keras.h5", "copy.h5")
    yield "`modelfs diff`", "`h5diff`", 0.2, ours, h5diff
    ours = side(b.command, "modelfs", "ls", "--stats", "keras.h5")
    yield (
        "`modelfs ls --stats`",
        "h5py + NumPy",
        0.2,
        ours,
        side(b.python, "statistics", "keras.h5"),
    )

    yield (
        *("mount and `ls -lR`, SavedModel", "`tf.train.list_variables`", 0.01),
        side(b.mount_and_list, "saved_model"),
        b.list_variables,
    )
    for label, name in (("", "100k.h5"), (" in one folder", "flat100k.h5")):
        sides = side(b.mount_and_list, name), side(b.command, "h5ls", "-r", name)
        yield f"mount and `ls -lR`, 100,000 datasets{label}", "`h5ls -r`", 1.0, *sides

    for label, name, old, new, target in (
        ("a SavedModel's variable", "saved_model", "layer_7/kernel", "layer_7/w", 0.03),
        ("a SavedModel's layer", "saved_model", "layer_7", "renamed", 0.03),
        ("a checkpoint's layer", "checkpoint", "layer_with_weights-7", "renamed", 0.03),
        ("a layer, Keras .h5", "keras.h5", "layer_7", "renamed", 1.3),
        ("a prefix, safetensors", "400.safetensors", "layer_7", "renamed", 1.3),
    ):
        sides = side(b.move, name, old, new), side(b.copy_and_sync, name)
        yield f"`mv` of {label}", "`cp` and `sync`", target, *sides
    for label, name in (("Keras .h5", "5000.h5"), ("safetensors", "5000.safetensors")):
        sides = side(b.rename_all, name), side(b.copy_and_sync, name)
        yield f"5,000 renames, {label}", "`cp` and `sync`", 1.3, *sides

    sides = side(b.cat_tensors, "400.safetensors"), side(b.cat_tensors, "tenth.safetensors")
    yield "growth: `cat` of 1 GiB", "a tenth of the bytes", 10, *sides
    for label, suffix in (("HDF5", "h5"), ("safetensors", "safetensors")):
        sides = side(b.mount_and_list, f"1m.{suffix}"), side(b.mount_and_list, f"100k.{suffix}")
        yield f"growth: mount and `ls -lR`, 1,000,000 in {label}", "100,000", 10, *sides
    sides = (side(b.rename_all, f"{count}.safetensors", "s/t/w/") for count in ("1m", "100k"))
    yield "growth: 1,000,000 renames, safetensors", "100,000", 10, *sides
    sides = side(b.list_beside, True), side(b.list_beside, False)
    yield "`ls -lR` during statistics of a 1 GiB tensor", "an idle mount", None, *sides


def growth_rows(b):
    for label, (suffix, _) in growth.FORMATS.items():
        names = [f"{count}.{suffix}" for count in (growth.MANY, growth.FEW)]
        for work, method, *more in (("mount", b.mount), ("renames", b.rename_all, "s/t/w/")):
            sides = (side(method, name, *more) for name in names)
            yield f"growth: {work}, {growth.MANY:,} in {label}", f"{growth.FEW:,}", 10, *sides


def gguf_rows(b):
    ours = side(b.command, "modelfs", "ls", "q8_0.gguf")
    peer = side(b.torch, "list_gguf", "q8_0.gguf")
    yield "`modelfs ls`, GGUF", "the gguf package", 0.02, ours, peer
    for dtype in ("q8_0", "q4_k"):
        ours = side(b.command, "modelfs", "ls", "--stats", f"{dtype}.gguf")
        peer = side(b.torch, "gguf_statistics", f"{dtype}.gguf")
        yield f"`modelfs ls --stats`, GGUF {dtype}", "its `dequantize` + NumPy", 0.25, ours, peer


def pytorch_rows(b):
    name = "400.pt"
    sides = side(b.command, "modelfs", "ls", name), side(b.torch, "list_state_dict", name)
    yield "`modelfs ls`, PyTorch", "`torch.load(mmap=True)`", 0.02, *sides
    sides = side(b.rename_all, name), side(b.rename_with_torch, name)
    yield "renaming every key, PyTorch", "load, save and sync", 0.4, *sides


def onnx_rows(b):
    name = "400.onnx"
    sides = side(b.command, "modelfs", "ls", name), side(b.torch, "list_onnx", name)
    yield "`modelfs ls`, ONNX", "`onnx.load`", 0.02, *sides
    sides = side(b.move, name, "layer_7", "renamed_at_more_length"), side(b.copy_and_sync, name)
    yield "`mv` of a prefix, ONNX", "`cp` and `sync`", 1.3, *sides


def summary_rows(b):
    yield (
        *("`modelfs diff --summary`", "safetensors + NumPy", 0.25),
        lambda: b.summary(BINARY, "diff", "--summary", status=1),
        lambda: b.summary(loader_python("torch"), PEERS, "summary"),
    )


def convert_rows(b):
    for name, new, options, target in (
        ("400.safetensors", "new.safetensors", (), 1.3),
        ("400.safetensors", "new.safetensors", ("--dtype=bfloat16",), 1.3),
        ("400.safetensors", "new.h5", (), 1.3),
        ("400.safetensors", "new.pt", (), 1.3),
        ("keras.h5", "new.safetensors", (), 1.3),
        ("saved_model", "new.safetensors", (), 1.3),
        ("one.safetensors", "new.safetensors", ("--transpose=**=1,0",), None),
    ):
        sides = side(b.convert, name, new, *options), side(b.copy_and_sync, name)
        yield f"`{' '.join(('convert', *options, name, new))}`", "`cp` and `sync`", target, *sides


def floor_rows(b):
    """What the least possible work makes of the rows that the kernel or the disk holds up."""
    name = "400.safetensors"
    for work, cold, mount, target in (
        ("`cat`, reading nothing", False, mounted_zeros, 2.0),
        ("`cat`", False, mounted_bare, 2.0),
        ("`cat`, cold", True, mounted_bare, 1.2),
    ):
        sides = side(b.cat_tensors, name, cold, mount), side(b.cat_file, name, cold)
        yield f"bare loop: {work}", "`cat` of the file", target, *sides
    sides = side(b.diff_mounts, mounted_bare), side(b.command, "h5diff", "keras.h5", "copy.h5")
    yield "bare loop: `diff -r`", "`h5diff`", 0.5, *sides
    sides = side(b.mount_and_list, name, mounted_bare), b.list_variables
    yield "bare loop: mount and `ls -lR`", "`tf.train.list_variables`", 0.01, *sides
    sides = side(b.replace_by_copy, "5000.h5"), side(b.copy_and_sync, "5000.h5")
    yield "`cp`, `sync`, and `mv` over the old file", "`cp` and `sync`", 1.3, *sides
    for label, cold in (("", False), (", cold", True)):
        sides = (side(b.cat_tensors, name, cold, mount) for mount in (mounted, mounted_bare))
        yield f"modelfs: `cat`{label}", "the bare loop", None, *sides
    yield (
        "modelfs: `diff -r`",
        "the bare loop",
        None,
        b.diff_mounts,
        side(b.diff_mounts, mounted_bare),
    )


def print_row(work, peer, target, result):
    memory = f"{result.memory / MIB:.0f}" if result.memory else ""
    if result.peer_memory:
        memory += f" against {result.peer_memory / MIB:.0f}"
    missed = " (missed)" if target and result.ratio > target else ""
    ratio = f"**{result.ratio:.3g}** ({result.lowest:.3g} to {result.highest:.3g})"
    times = f"{result.ours:.3g} / {result.peer:.3g}"
    print(
        f"| {work} | {peer} | {target or ''}{missed} | {ratio} | {times} | {memory} |", flush=True
    )


@contextlib.contextmanager
def xfs_disk(folder):
    if os.geteuid() != 0 or not shutil.which("mkfs.xfs"):
        raise Unavailable("needs root and mkfs.xfs")
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        image, disk = Path(scratch, "image"), Path(scratch, "disk")
        disk.mkdir()
        run("truncate", "-s", "4G", image)
        run("mkfs.xfs", "-q", "-m", "reflink=1", image)
        try:
            run("mount", "-o", "loop", image, disk)
        except AssertionError as error:
            raise Unavailable(f"cannot mount an XFS image: {error}") from None
        try:
            yield disk
        finally:
            run("umount", disk)


def print_reflinks(b):
    print("\n| Rename of a layer on XFS | Seconds | New MiB on disk |\n|---|---|---|")
    with xfs_disk(b.folder) as disk:
        for name in ("keras.h5", "400.safetensors", "400.pt", "400.npz", "q8_0.gguf"):
            with b.scratch_copy(name, disk) as copy:
                # The link keeps the old file, so whatever the new one does not share is counted.
                os.link(copy, copy.with_name("old"))
                used = shutil.disk_usage(disk).used
                took = seconds(
                    modelfs, "mv", copy, "layer_7", "renamed_at_more_length_than_padding_holds"
                )
                run("sync", "-f", disk)
                grown = (shutil.disk_usage(disk).used - used) / MIB
            print(f"| 1 GiB, {copy.suffix} | {took:.3g} | {grown:.2f} |", flush=True)


def measure_all(b, only, pairs):
    print("| Work | Against | Target | Ratio (range) | Seconds | Peak MiB |\n" + "|---" * 6 + "|")
    patches = Patches(b)
    groups = rows, growth_rows, summary_rows, gguf_rows, pytorch_rows, onnx_rows, convert_rows
    for work, peer, target, ours, theirs in itertools.chain(
        *(group(b) for group in groups), patches.rows(), floor_rows(b)
    ):
        try:
            if re.search(only, work):
                print_row(work, peer, target, Result(ours, theirs, pairs))
        except Unavailable as reason:
            print(f"| {work} | {peer} | {target} | skipped: {reason} | | |")
    patches.print_written()
    if re.search(only, "1,000 models"):
        print_many(b.folder)
    try:
        if re.search(only, "reflinks"):
            print_reflinks(b)
    except Unavailable as reason:
        print(f"| skipped: {reason} | | |")


def main():
    parser = argparse.ArgumentParser(prog="tests/bench/run", description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="a regular expression for the rows")
    parser.add_argument("--pairs", type=int, default=5, help="timed runs of each side")
    parser.add_argument("--keep", type=Path, help="keep the inputs in this folder")
    options = parser.parse_args()
    with contextlib.ExitStack() as stack:
        folder = options.keep or stack.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp"))
        Path(folder).mkdir(parents=True, exist_ok=True)
        measure_all(Bench(Path(folder).resolve()), options.only, options.pairs)


if __name__ == "__main__":
    main()
