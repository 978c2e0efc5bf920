"""Each kind of edit that each format takes."""

import io
import json
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass

import numpy

from support.models import fixture


@dataclass(frozen=True)
class Edit:
    """Made by `command` (which gets the model after its first word), or by `change` to a mount."""

    kind: str
    command: tuple = ()
    change: Callable | None = None
    is_held: bool = True


@dataclass(frozen=True)
class Case:
    format: str
    fixture: str
    loader: tuple  # a function of judges/whole.py, and what it takes after the model
    edit: Edit

    def __str__(self):
        return f"{self.format}-{self.edit.kind}"


def rename(old, new):
    """Both ways: a command also opens the model under the faults, and a mount must outlive them."""
    return [
        Edit("mv", command=("mv", old, new)),
        Edit("rename", change=lambda mnt: os.rename(mnt / old, mnt / new), is_held=False),
    ]


def overwrite(*paths):
    def change(mnt):
        for path in paths:
            (mnt / path).write_bytes(b"\x3c" * (mnt / path).stat().st_size)

    return [Edit("overwrite", change=change)]


def add(path):
    def change(mnt):
        npy = io.BytesIO()
        numpy.save(npy, numpy.arange(6, dtype="float32"))
        (mnt / f".modelfs/npy/{path}.npy").write_bytes(npy.getvalue())

    return [Edit("add", change=change)]


def remove(path):
    def change(mnt):
        (shutil.rmtree if (mnt / path).is_dir() else os.remove)(mnt / path)

    return [Edit("remove", change=change)]


def remove_optimizer():
    return [Edit("remove", command=("rm", "--optimizer"))]


def name_model():
    return [Edit("meta", change=lambda mnt: (mnt / ".modelfs/meta/name").write_text("other\n"))]


def annotate(pattern):
    def change(mnt):
        for path in (mnt / ".modelfs/meta").glob(pattern):
            path.write_text(json.dumps({**json.loads(path.read_text()), "note": "edited"}))

    return [Edit("meta", change=change)]


LAYER = "_orig_mod/model/layers"
FORMATS = {
    ("hdf5", "generic_userblock.h5", ("hdf5",)): [
        *rename("w", "v"),
        *overwrite("w"),
        *add("extra"),
        *remove("w"),
    ],
    ("keras_h5", "tfk219_seq.h5", ("keras_h5",)): [
        *rename("dense", "first"),
        *overwrite("dense/bias"),
        *remove_optimizer(),
        *name_model(),
    ],
    ("keras", "k3_func.keras", ("keras_archive",)): [
        *rename("encoder", "first"),
        *overwrite("encoder/bias"),
        *remove_optimizer(),
        *name_model(),
    ],
    ("keras_shards", "k3_sharded.weights.json", ("keras_shards", fixture("k3_seq_b.keras"))): [
        *rename("dense", "first"),
        *overwrite("dense/kernel", "dense_1/bias"),
    ],
    ("saved_model", "tf215_keras_adam", ("saved_model",)): [
        *rename("hidden", "first"),
        *overwrite("hidden/bias"),
        *remove_optimizer(),
        *name_model(),
    ],
    ("checkpoint", "tf215_ckpt_keras", ("checkpoint",)): [
        *rename("model", "net"),
        *overwrite("save_counter"),
        *remove_optimizer(),
    ],
    ("tf1_checkpoint", "tf114_ckpt_adam", ("tf1_checkpoint",)): [
        *rename("head", "top"),
        *overwrite("head/w"),
        *add("extra"),
        *remove_optimizer(),
    ],
    ("tf1_saved_model", "tf114_saved_model", ("tf1_saved_model",)): [
        *rename("head", "top"),
        *overwrite("head/w"),
        *remove_optimizer(),
    ],
    ("safetensors", "net.safetensors", ("safetensors_file",)): [
        *rename("head", "top"),
        *overwrite("head/bias"),
        *add("extra"),
        *remove("head"),
        *annotate("metadata.json"),
    ],
    ("safetensors_shards", "sharded", ("safetensors_shards",)): [
        *rename("_orig_mod", "plain"),
        *overwrite(f"{LAYER}/0/norm/gamma", f"{LAYER}/1/norm/gamma"),
        *add("extra"),
        *remove(f"{LAYER}/1"),
        *annotate("**/*.json"),
    ],
}
CASES = {
    str(case): case
    for case in (Case(*model, edit) for model, edits in FORMATS.items() for edit in edits)
}
