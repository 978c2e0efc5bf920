"""Tensors travel into and out of every format with their type and shape."""

import json
from dataclasses import replace

import numpy as np
import pytest

from support import safetensors_files

from .edits import ADDED, Tensor, sha256


def test_convert_keeps_every_weight(model, modelfs, tmp_path):
    new = tmp_path / "new.safetensors"
    modelfs("convert", "-o", "weights_only", model, new)
    header, start = safetensors_files.read_header(new)
    header.pop("__metadata__", None)
    data = new.read_bytes()[start:]
    found = {key: sha256(data[slice(*info["data_offsets"])]) for key, info in header.items()}
    assert found == {
        path.replace("@/", "/").replace("/", "."): tensor.sha256
        for path, tensor in model.tensors().items()
        if tensor.role == "weight"
    }


@pytest.fixture(params=["command", "mount"])
def cp(request, modelfs):
    """cp(source, path, model, new_path) copies in one of the two ways, and gives any refusal."""

    def by_command(*operands):
        done = modelfs("cp", *operands, status=None)
        assert done.returncode in (0, 1)
        return done.stderr if done.returncode else None

    def by_mount(source, path, model, new_path):
        mount = request.getfixturevalue("mount")
        with mount(source, "ro") as a, mount(model, "edit") as b:
            done = modelfs.run("cp", a / path, b / new_path, status=None)
            return b.log() if done.returncode else None

    return by_command if request.param == "command" else by_mount


def test_cp_overwrites_only_what_agrees(model, modelfs, cp, tmp_path):
    path = model.format.overwrite[0]
    before = model.tensors()
    values = np.full(json.loads(before[path].shape), 3, before[path].dtype)
    other = values.view(f"u{values.itemsize}")
    source = safetensors_files.write(tmp_path / "s.safetensors", {"same": values, "other": other})

    stored = model.stored()
    assert f"but the source is {other.dtype}" in cp(source, "other", model, path)
    assert model.stored() == stored
    assert cp(source, "same", model, path) is None
    assert model.tensors() == before | {path: replace(before[path], sha256=sha256(values))}


def test_cp_adds_where_the_format_can(model, cp, tmp_path):
    source = safetensors_files.write(tmp_path / "s.safetensors", {"w": ADDED.reshape(2, 3)})
    before = model.tensors()
    refusal = cp(source, "w", model, model.format.add or "extra")
    added = Tensor("float32", "[2,3]", ADDED.nbytes, "weight", sha256(ADDED))
    assert bool(refusal) == (model.format.add is None)
    assert model.tensors() == before | ({} if refusal else {model.format.add: added})
