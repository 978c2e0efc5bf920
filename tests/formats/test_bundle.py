"""Damaged bundles, and the space that edits take and give back."""

import os

import numpy as np
import pytest

from support import bundles
from support.bundles import entry, field, header, table
from support.models import fixture, flip_bit


def data_of(model):
    return sorted(model.rglob("*.data-*"))[-1]


@pytest.mark.parametrize(
    ("name", "path"),
    [("net_savedmodel", "head/kernel"), ("tf215_ckpt_kinds", "iterator/ITERATOR_STATE")],
)
def test_check_says_where_a_bit_has_flipped(name, path, copy_model, modelfs):
    model = copy_model(name)
    modelfs("check", model)
    content = modelfs("cat", model, path, text=False).stdout
    flip_bit(data_of(model), data_of(model).read_bytes().index(content) + len(content) // 2)
    report = modelfs("check", model, status=1).stdout
    assert path in report
    assert f"{data_of(model).name}: the {len(content)} bytes at" in report


def test_check_covers_a_copy_that_the_tree_hides(copy_model, modelfs):
    model = copy_model("tf219_keras3_export")
    content = modelfs("cat", model, "dense/kernel", text=False).stdout
    flip_bit(data_of(model), data_of(model).read_bytes().rindex(content))
    assert "checksum of _all_variables/" in modelfs("check", model, status=1).stdout


def test_a_damaged_object_graph_leaves_the_values_readable(copy_model, modelfs):
    model = copy_model("tf215_module")
    flip_bit(data_of(model), -20)
    assert "checksum of _CHECKPOINTABLE_OBJECT_GRAPH" in modelfs("check", model, status=1).stdout
    expected = modelfs("cat", fixture("tf215_module"), "Variable", text=False).stdout
    assert modelfs("cat", model, "w", text=False).stdout == expected
    assert "object graph is damaged" in modelfs("mv", model, "w", "v", status=1).stderr


def test_damaged_keras_metadata_leaves_the_variables(copy_model, modelfs):
    model = copy_model("net_savedmodel")
    os.truncate(model / "keras_metadata.pb", 300)
    assert "Keras cannot load the model" in modelfs("check", model, status=1).stdout
    assert "kernel" in modelfs("ls", model, "head").stdout


@pytest.mark.parametrize(
    ("file", "problem"),
    [
        ("saved_model.pb", "saved_model.pb is cut off or damaged"),
        ("variables/variables.index", "variables.index is cut off, or is no TensorFlow table"),
        ("variables/variables.data-00000-of-00001", "00001 is cut off: it has 100 of"),
    ],
)
def test_a_file_that_is_cut_off_or_missing_is_named(file, problem, copy_model, modelfs):
    model = copy_model("net_savedmodel")
    os.truncate(model / file, 100)
    assert problem in modelfs("ls", model, status=2).stderr
    if file != "saved_model.pb":
        (model / file).unlink()
        assert file in modelfs("ls", model, status=2).stderr


def test_the_tensors_of_the_other_shards_are_still_there(copy_model, modelfs):
    model = copy_model("tf114_ckpt_two_shards")
    lost = data_of(model)
    lost.unlink()
    assert f"{lost.name} is missing" in modelfs("check", model, status=1).stdout
    assert modelfs("cat", model, "v0", text=False).stdout
    assert f"{lost.name} is missing" in modelfs("cat", model, "v1", status=2).stderr


HEADER = (b"", header())
SLICE = field(7, field(1, field(2, 2)))


@pytest.mark.parametrize(
    ("rows", "problem"),
    [
        ([(b"w", entry("float32", []))], "it has no header"),
        ([(b"", header(shards=10**6))], "its header gives 1000000 shards"),
        ([HEADER, (b"b", b""), (b"a", b"")], "has keys out of order"),
        ([HEADER, (b"w", b"\x12\x7f")], "w: a protobuf message (BundleEntry) is malformed"),
        ([HEADER, (b"w", field(3, 1))], "w: it lies outside the shards"),
        ([HEADER, (b"w", entry("float32", [2**64 - 1]))], "w: a dimension is negative"),
        ([HEADER, (b"w", entry("float32", [1] * 33))], "32"),
        ([HEADER, (b"w", entry("float32", [1]) + SLICE)], "w: a slice lies outside it"),
        ([HEADER, (b"w", entry("float32", [2]) + SLICE)], "w: a slice is missing"),
    ],
)
def test_a_malformed_index_is_explained(rows, problem, tmp_path, modelfs):
    (tmp_path / "bad.index").write_bytes(table(rows))
    (tmp_path / "bad.data-00000-of-00001").touch()
    assert problem in modelfs("ls", tmp_path / "bad", status=2).stderr


def test_a_flipped_bit_in_the_index_is_caught(copy_model, modelfs):
    model = copy_model("tf215_module")
    flip_bit(model / "variables/variables.index", 30)
    assert "block at byte 0 does not match its checksum" in modelfs("check", model, status=1).stdout


def test_a_size_that_does_not_fit_the_shape_is_never_served(tmp_path, modelfs):
    (tmp_path / "bad.index").write_bytes(table([HEADER, (b"w", entry("float32", [3], size=8))]))
    (tmp_path / "bad.data-00000-of-00001").write_bytes(bytes(16))
    assert "does not fit its shape" in modelfs("cat", tmp_path / "bad", "w", status=2).stderr


def test_long_strings_read_from_any_offset(tmp_path, mount):
    words = np.array([b"a\n" * 300_000, b"", b"\\" * 300_000], object)
    text = b"a\\n" * 300_000 + b"\n\n" + b"\\\\" * 300_000 + b"\n"
    with open(mount(bundles.write(tmp_path / "long", {"words": words})) / "words", "rb") as file:
        assert os.pread(file.fileno(), 99, len(text) - 50) == text[-50:]
        assert file.read() == text


def test_a_large_overwrite_leaves_no_waste_and_a_small_one_copies_nothing(tmp_path, mount, modelfs):
    arrays = {"large": np.zeros(300_000, "float32"), "small": np.zeros(2, "float32")}
    prefix = bundles.write(tmp_path / "model", arrays)
    before = data_of(tmp_path).stat()
    with mount(prefix, "edit") as mnt:
        (mnt / "small").write_bytes((arrays["small"] + 1).tobytes())
    assert data_of(tmp_path).stat().st_ino == before.st_ino
    with mount(prefix, "edit") as mnt:
        (mnt / "large").write_bytes((arrays["large"] + 1).tobytes())
    assert data_of(tmp_path).stat().st_size == before.st_size
    assert mount(prefix).tree() == {key: (array + 1).tobytes() for key, array in arrays.items()}
    modelfs("check", prefix)


def test_bytes_after_the_last_tensor_stay_there_through_every_edit(copy_model, modelfs, mount):
    model = copy_model("tf215_ckpt_keras")
    (data,) = model.glob("*.data-*")
    signature = b"signed by another program"
    data.write_bytes(data.read_bytes() + signature)
    size = data.stat().st_size
    for old, new in [("model", "net"), ("net", "model")] * 5:
        modelfs("mv", model, old, new)
        assert data.read_bytes().endswith(signature)
        assert data.stat().st_size < 3 * size
    assert mount(model, "ro").tree() == mount(fixture(model.name), "ro").tree()
    modelfs("rm", model, "--optimizer")
    assert data.stat().st_size < size
    assert data.read_bytes().count(signature) == 1
    assert data.read_bytes().endswith(signature)


def test_the_size_of_long_strings_is_found_without_a_working_file(tmp_path, run):
    prefix = bundles.write(tmp_path / "m", {"s": np.array([b"\n" * 600_000], object)})
    listing = run("modelfs", "ls", "-l", prefix, env={"TMPDIR": str(tmp_path / "absent")}).stdout
    assert listing.split()[:4] == ["string", "[1]", "1200001", "s"]


@pytest.mark.parametrize(
    ("name", "old"),
    [("tf215_ckpt_keras", "model"), ("net_savedmodel", "head"), ("tf114_ckpt_adam", "head")],
)
def test_a_read_only_mount_survives_our_own_commit(name, old, copy_model, modelfs, mount):
    model = copy_model(name)
    mnt = mount(model, "ro")
    modelfs("mv", model, old, "new")
    assert mnt.tree() == mount(fixture(name), "ro").tree() != mount(model, "ro").tree()
