"""What we read from bundles is what TensorFlow reads."""

import hashlib

import numpy as np
import pytest

from support import bundles
from support.models import fixture, public_models
from support.settings import FIXTURES

GRAPH = "_CHECKPOINTABLE_OBJECT_GRAPH"
TF2_FIXTURES = sorted(path.name for path in (FIXTURES / "tensorflow/models").glob("tf2*"))


def by_key(mnt):
    """{key: [dtype, shape, bytes in hex]}, as the judge has it."""
    return {
        row["key"]: [
            row["dtype"],
            [int(size) for size in row["shape"][1:-1].split(",") if size],
            None if row["dtype"] == "variant" else (mnt / path).read_bytes().hex(),
        ]
        for path, row in mnt.tensors().items()
    }


@pytest.mark.parametrize("name", TF2_FIXTURES)
def test_a_fixture_reads_as_in_tensorflow(name, mount, tf219):
    expected = tf219("tf2.read", bundles.prefix_of(fixture(name)))
    assert by_key(mount(fixture(name), "ro", "layout=stored")) == expected
    shown = {key: row for key, row in expected.items() if not key.startswith((GRAPH, "_all_var"))}
    assert by_key(mount(fixture(name), "ro")) == shown


@pytest.mark.parametrize("layout", ["names", "stored"])
@pytest.mark.parametrize("model", public_models("savedmodel", "checkpoint"))
def test_a_public_model_matches_its_table(model, layout, mount):
    expected = model.expected()
    if layout == "names":
        expected.pop(GRAPH, None)
    found = by_key(mount(model.path, "ro", f"layout={layout}"))
    assert found.keys() == expected.keys()
    for key, (dtype, shape, content) in found.items():
        row = expected[key]
        assert (dtype, ",".join(map(str, shape))) == (row["dtype"], row["shape"])
        assert row["sha256"] in ("-", hashlib.sha256(bytes.fromhex(content)).hexdigest())


ARRAYS = {
    "floats": np.arange(6, dtype="float32").reshape(2, 3) / 7,
    "shorts": np.array([1, -2, 300], "int16"),
    "complex": np.array([1 + 2j, 3 - 4j], "complex64"),
    "words": np.array([b"ab", b"", b"c\nd"], object),
}


@pytest.mark.parametrize("form", ["big_endian", "compress"])
def test_an_unusual_bundle_is_read_and_written(form, tmp_path, mount, tf219):
    prefix = bundles.write(tmp_path / "odd", ARRAYS, **{form: True})
    expected = tf219("tf2.read", prefix)
    assert expected["floats"][2] == ARRAYS["floats"].tobytes().hex()
    written = {
        "complex": (ARRAYS["complex"] * 3j).tobytes(),
        "shorts": (-ARRAYS["shorts"]).tobytes(),
    }
    with mount(prefix, "edit") as mnt:
        assert by_key(mnt) == expected
        with open(mnt / "complex", "rb", buffering=0) as file:
            assert file.read(7)[1:] == ARRAYS["complex"].tobytes()[1:7]
        for key, content in written.items():
            (mnt / key).write_bytes(content)
            expected[key][2] = content.hex()
    assert tf219("tf2.read", prefix) == expected


@pytest.mark.parametrize("name", ["tf114_ckpt_partitioned", "tf219_ckpt_max_shard"])
def test_sliced_tensors_are_overwritten_and_renamed(name, copy_model, mount, tf219):
    model = copy_model(name)
    expected = {}
    with mount(model, "edit") as mnt:
        for path, row in mnt.tensors().items():
            expected[path + "_new"] = np.arange(int(row["bytes"]) // 4, dtype="float32").tobytes()
            (mnt / path).write_bytes(expected[path + "_new"])
            (mnt / path).rename(mnt / (path + "_new"))
    found = tf219("tf2.read", bundles.prefix_of(model))
    found.pop(GRAPH, None)
    assert {key.split("/")[0]: bytes.fromhex(row[2]) for key, row in found.items()} == expected
    assert mount(model).tree() == expected


def test_every_numeric_type_is_overwritten(copy_model, mount, tf219):
    model = copy_model("tf215_ckpt_kinds")
    expected = tf219("tf2.read", bundles.prefix_of(model))
    with mount(model, "edit") as mnt:
        for path, row in mnt.tensors().items():
            if row["dtype"] in ("string", "variant"):
                continue
            content = (mnt / path).read_bytes()
            content = content[1:] + content[:1]
            (mnt / path).write_bytes(content)
            expected[row["key"]][2] = content.hex()
    assert tf219("tf2.read", bundles.prefix_of(model)) == expected


def test_a_model_without_variables_has_a_signature(tmp_path, mount, tf219):
    tf219("tf2_models.no_variables", tmp_path / "model")
    mnt = mount(tmp_path / "model")
    assert mnt.tree(folders=True) == {}
    assert "serving_default\tinput\tx\tfloat32\t[?,3]" in mnt.report("signatures")
