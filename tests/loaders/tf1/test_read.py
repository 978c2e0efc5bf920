"""The tree of a TF1 model holds what TensorFlow reads."""

import json
import os

import numpy as np
import pytest

from support.models import fixture_names


def listing(mnt):
    return {
        row["key"]: [row["dtype"], json.loads(row["shape"]), (mnt / path).read_bytes().hex()]
        for path, row in mnt.tensors().items()
    }


def roles(mnt):
    return {row["key"]: row["role"] for row in mnt.tensors().values()}


@pytest.mark.parametrize("name", fixture_names("tf114_ckpt_*") + fixture_names("tf114_saved_*"))
def test_a_fixture_reads_as_in_tensorflow(name, original, mount, tf114):
    assert listing(mount(original(name), "ro")) == tf114("tf1.read", original(name))


def test_v1_shards_with_every_type_read_as_in_tensorflow(original, mount, tf114):
    model = original("v1_shards")
    expected = tf114("tf1_models.values_of_v1", model / "model")
    assert len(expected) == 14
    assert listing(mount(model / "model-00001-of-00003")) == expected


def test_large_v1_tensors_read_in_little_memory(original, mount):
    mnt = mount(original("v1_large"))
    assert np.fromfile(mnt / "fc/biases", "f4").tolist() == [1, 2]
    assert (mnt / "fc/weights").read_bytes() == np.arange(1 << 25).astype("f4").tobytes()
    assert (mnt / "ids").read_bytes() == np.arange(1 << 19, dtype="i4").tobytes()
    assert (mnt / "waves").read_bytes() == np.arange(1 << 18).astype("c8").tobytes()
    assert mnt.is_sanitized() or mnt.peak_memory() < 64 << 20


def test_damage_deep_in_a_large_v1_tensor_is_found(original, copy_model, modelfs):
    file = copy_model(original("v1_large")) / "model"
    with file.open("r+b") as stream:
        stream.seek(-4 << 20, os.SEEK_END)
        stream.write(b"damage")
    assert "does not match its checksum" in modelfs("cat", file, "fc/weights", status=2).stderr


def test_a_missing_v1_shard_is_named(original, copy_model, modelfs):
    model = copy_model(original("v1_shards"))
    (model / "model-00001-of-00003").unlink()
    message = modelfs("ls", model / "model-00000-of-00003", status=2).stderr
    assert "the shard model-00001-of-00003 is missing" in message


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "misleading_names",
            {"Adam/kernel": "weight", "Momentum/scale": "optimizer", "dense": "weight"},
        ),
        ("handmade_adam", {"w": "weight", "w/adam_m": "optimizer", "w/adam_v": "optimizer"}),
        (
            "spare_parts",
            {
                "global_step": "other",
                "unused": "weight",
                "w": "weight",
                "w/ExponentialMovingAverage": "weight",
            },
        ),
        (
            "table_and_metric",
            {"counts-keys": "other", "counts-values": "other", "seen": "other", "w": "weight"},
        ),
    ],
)
def test_roles(name, expected, original, mount):
    assert roles(mount(original(name), "ro")) == expected
