"""The tree of a TF1 model holds what TensorFlow reads."""

import json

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
