"""Standard tools on the views, `ls --stats`, and what `check` finds in the values."""

import zipfile

import h5py
import numpy as np
import pytest

from support import safetensors_files as files
from support.models import fixture, flip_bit
from support.terminal import on_terminal
from support.tree import read_table


def test_a_terminal_gets_histograms(tmp_path, modelfs):
    values = np.repeat([0, 8, 16, np.nan], [800, 400, 1, 3]).astype("float32")
    model = files.write(tmp_path / "model", {"w": values})
    row = on_terminal(modelfs, "ls", "--stats", model).stdout.splitlines()[1]
    assert row.endswith("0 █       ▄      ▁        16  w  float32[1204] zeros=800 nan=3")


def problems(modelfs, model):
    return [line.split("\t") for line in modelfs("check", model, status=1).stdout.splitlines()[:-1]]


def test_check_finds_nan_and_infinities(modelfs):
    assert problems(modelfs, fixture("dtypes.safetensors")) == [
        ["nan", "broken", "1 NaN and 2 infinite of 5 values; the first is at [1]"]
    ]


def test_an_unreadable_tensor_is_named_and_the_rest_is_read(tmp_path, modelfs):
    with h5py.File(tmp_path / "model.h5", "w") as file:
        file.create_dataset("away", (2,), "f4", external=[("elsewhere", 0, 8)])
        file["huge"] = np.float32([1, np.inf])
    found = problems(modelfs, tmp_path / "model.h5")
    assert [row[:2] for row in found] == [["unreadable", "away"], ["inf", "huge"]]
    done = modelfs("ls", "--stats", tmp_path / "model.h5", status=2)
    assert [row["max"] for row in read_table(done.stdout)] == ["-", "1"]
    assert "model.h5: away: " in done.stderr


def test_check_finds_a_flipped_bit_in_a_saved_model(copy_model, modelfs):
    model = copy_model("net_savedmodel")
    modelfs("check", model)
    kernel = modelfs("cat", model, "hidden/kernel", text=False).stdout
    flip_bit(model / "variables/variables.data-00000-of-00001", kernel)
    assert [row[:2] for row in problems(modelfs, model)] == [["checksum", "hidden/kernel"]]


@pytest.mark.parametrize("member", ["model.weights.h5", "config.json", "metadata.json"])
def test_check_finds_a_flipped_bit_in_a_keras_member(member, copy_model, modelfs):
    model = copy_model("net.keras")
    modelfs("check", model)
    kernel = modelfs("cat", model, "hidden/kernel", text=False).stdout
    with zipfile.ZipFile(model) as archive:
        flip_bit(model, kernel if member.endswith(".h5") else archive.read(member)[3:])
    ((kind, _, problem),) = [row for row in problems(modelfs, model) if member in row[2]]
    assert kind == "checksum", problem
