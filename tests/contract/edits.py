"""Each kind of edit that each format takes, by command and through a mount."""

import hashlib
import io
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy

from .format import OPTIMIZER, Format
from .formats import FORMATS

ADDED = numpy.arange(6, dtype="float32")
MODEL = object()  # stands for the model in a command


@dataclass(frozen=True)
class Edit:
    """Made by `command`, or by `change` to a mount."""

    kind: str
    expect: Callable  # the tensors before ({path: Tensor}) -> the tensors after
    command: tuple = ()
    change: Callable | None = None
    is_held: bool = True
    in_place: bool = False
    patches: bool = False  # whether it writes into the live files

    def words(self, model):
        return [model if word is MODEL else word for word in self.command]

    def mount_options(self):
        return ["edit" if self.is_held else "rw", *["inplace"] * self.in_place]


@dataclass(frozen=True)
class Case:
    format: Format
    edit: Edit

    def __str__(self):
        return f"{self.format}-{self.edit.kind}"


def sha256(content):
    return hashlib.sha256(content).hexdigest()


@dataclass(frozen=True)
class Tensor:
    dtype: str
    shape: str
    size: int
    role: str
    sha256: str | None


def is_within(path, top):
    return path == top or path.startswith(top + "/")


def moved(tensors, new_names):
    """`new_names` is {old folder or tensor: new}."""

    def move(path):
        old = next((old for old in new_names if is_within(path, old)), None)
        return new_names[old] + path.removeprefix(old) if old else path

    return {move(path): tensor for path, tensor in tensors.items()}


def rename(old, new):
    def expect(tensors):
        return moved(tensors, {old: new})

    return [
        Edit("mv", expect, command=("mv", MODEL, old, new)),
        Edit("rename", expect, change=lambda mnt: os.rename(mnt / old, mnt / new), is_held=False),
    ]


def lengthened(name):
    """Too long for a header's padding, so that the file needs a gap."""
    return name + "_at_a_much_greater_length"


def rename_in_place(kind, old, new, patches):
    command, change = (replace(edit, in_place=True, patches=patches) for edit in rename(old, new))
    return [
        replace(command, kind=kind, command=(*command.command, "-oinplace")),
        *[replace(change, kind=f"{kind}_rename")] * patches,
    ]


def filling(size):
    return b"\x3c" * size  # a small finite number in every floating-point type


def overwrite(paths):
    def change(mnt):
        for path in paths:
            (mnt / path).write_bytes(filling((mnt / path).stat().st_size))

    def expect(tensors):
        return tensors | {
            path: replace(tensors[path], sha256=sha256(filling(tensors[path].size)))
            for path in paths
        }

    return [Edit("overwrite", expect, change=change)]


def write_new_tensor(mnt, path):
    npy = io.BytesIO()
    numpy.save(npy, ADDED)
    (mnt / f".modelfs/npy/{path}.npy").write_bytes(npy.getvalue())


def add(path):
    def expect(tensors):
        return tensors | {path: Tensor("float32", "[6]", ADDED.nbytes, "weight", sha256(ADDED))}

    return [Edit("add", expect, change=lambda mnt: write_new_tensor(mnt, path))]


def copy(old, new):
    def expect(tensors):
        return tensors | {new: replace(tensors[old], role="weight")}

    return [Edit("cp", expect, command=("cp", MODEL, old, MODEL, new))]


def remove(target):
    def goes(path, role):
        return role == "optimizer" if target == OPTIMIZER else is_within(path, target)

    def change(mnt):
        if (mnt / target).is_dir():
            shutil.rmtree(mnt / target)
        for path, row in mnt.tensors().items():
            if goes(path, row["role"]):
                os.remove(mnt / path)

    def expect(tensors):
        return {path: tensor for path, tensor in tensors.items() if not goes(path, tensor.role)}

    return [
        Edit("rm", expect, command=("rm", MODEL, target)),
        Edit("remove", expect, change=change),
    ]


def edit_document(change):
    return [Edit("meta", lambda tensors: tensors, change=lambda mnt: change(mnt / ".modelfs/meta"))]


def edits_of(row):
    old, new = row.rename
    return [
        *rename(old, new),
        *rename_in_place("inplace", old, lengthened(new), row.is_patched),
        *(rename_in_place("patch", old, row.patched_name, True) if row.patched_name else []),
        *overwrite(row.overwrite),
        *(add(row.add) + copy(row.overwrite[0], row.add) if row.add else []),
        *(remove(row.remove) if row.remove else []),
        *(edit_document(row.document) if row.document else []),
    ]


CASES = {str(case): case for case in (Case(row, edit) for row in FORMATS for edit in edits_of(row))}
PATCHES = [name for name, case in CASES.items() if case.edit.patches and case.edit.command]
