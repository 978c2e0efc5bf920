"""TensorFlow's interpreter judges what modelfs makes of TFLite."""

import io
import os
import zipfile

import numpy as np
import pytest

from support.models import fixture, public
from support.tree import snapshot

EVERY_NAME = "s,^,new_,"


@pytest.fixture
def tflite(tf219):
    return lambda function, *more, **named: tf219(f"tflite_models.{function}", *more, **named)


@pytest.fixture
def changed(tflite, tmp_path):
    """A copy of a fixture, in which one tensor differs."""

    def make(name, tensor, **change):
        tflite("change_tensor", fixture(name), tmp_path / name, tensor, **change)
        return tmp_path / name

    return make


def check_renaming_everything(tflite, modelfs, model, verify=True):
    outputs, tensors = tflite("outputs", model, verify), tflite("stored", model)
    modelfs("rename", model, EVERY_NAME)
    assert tflite("stored", model) == [[f"new_{name}", digest] for name, digest in tensors]
    assert tflite("outputs", model, verify) == outputs


@pytest.mark.parametrize(
    "name", ["float16", "int8", "sparse", "signatures", "buffers_outside", "with_zip"]
)
def test_a_model_computes_the_same_with_every_name_changed(tflite, modelfs, copy_model, name):
    check_renaming_everything(tflite, modelfs, copy_model(f"{name}.tflite"))


def test_so_does_a_model_over_2_gib(tflite, modelfs, copy_model):
    model = copy_model("buffers_outside.tflite")
    tflite("move_last_buffer", model, 2**31 + 4096)
    check_renaming_everything(tflite, modelfs, model, verify=False)
    size = model.stat().st_size
    check_renaming_everything(tflite, modelfs, model, verify=False)
    assert model.stat().st_size == size


def test_renaming_again_and_again_does_not_grow_the_file(modelfs, copy_model):
    model = copy_model("float32.tflite")
    modelfs("mv", model, "net/relu", "net/0")
    modelfs("mv", model, "arith.constant", "kernel")
    size = model.stat().st_size
    for number in range(4):
        modelfs("mv", model, f"net/{number}", f"net/{number + 1}")
    assert model.stat().st_size == size
    assert {"kernel", "net/4/Relu"} <= set(modelfs("ls", model).stdout.split())


def members(model):
    with zipfile.ZipFile(model) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.mark.parametrize("how", ["appended", "concatenated", "published"])
def test_a_zip_of_labels_survives(tflite, modelfs, copy_model, how):
    if how == "published":
        model = copy_model(public("tflite/tflite-support-mobilenet.tflite"))
    else:
        model = copy_model("with_zip.tflite" if how == "appended" else "float32.tflite")
    if how == "concatenated":
        with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
            archive.writestr("labels.txt", "cat\n")
        model.write_bytes(model.read_bytes() + content.getvalue())
    labels, scales = members(model), tflite("scales", model)
    for _ in range(2):
        modelfs("rename", model, EVERY_NAME)
        assert members(model) == labels != {}
    assert list(tflite("scales", model).values()) == list(scales.values())
    directory = model.read_bytes().rindex(b"PK\1\2")
    is_from_start = int.from_bytes(model.read_bytes()[directory + 42 :][:4], "little") > 0
    assert is_from_start == (how != "concatenated")


def test_scales_are_attributes(tflite, mount):
    model = fixture("int8.tflite")
    mnt, expected = mount(model), tflite("scales", model)
    for path in mnt.tensors().keys() & expected.keys():
        scales, zero_points, _ = expected[path]
        shown = os.getxattr(mnt / path, "user.attr.scale").decode().split(",")
        assert np.array(shown, "f4").tolist() == scales
        shown = os.getxattr(mnt / path, "user.attr.zero_point").decode().split(",")
        assert list(map(int, shown)) == zero_points
    assert os.getxattr(mnt / "tfl.pseudo_qconst5", "user.attr.quantized_dimension") == b"0"
    assert len(mnt.report("meta/scales").splitlines()) == len(expected)


def test_integers_do_not_travel_to_other_scales(changed, modelfs, mount, run, tmp_path):
    path = "tfl.pseudo_qconst1"
    source, target = fixture("int8.tflite"), changed("int8.tflite", path, scale=0.5)
    before = snapshot(target)
    assert "config   meta/scales" in modelfs("diff", source, target, status=1).stdout
    assert "other scales" in modelfs("cp", source, path, target, status=1).stderr
    with mount(target, "edit") as mnt:
        run("cp", mount(source) / path, mnt / path, status=1)
        assert "other scales" in mnt.log()
    assert snapshot(target) == before
    modelfs("cp", source, "tfl.pseudo_qconst3", target)
    assert "left behind" in modelfs("convert", source, tmp_path / "new.npz").stderr


def test_tensors_on_one_buffer_change_together(tflite, mount, copy_model):
    model = copy_model("signatures.tflite")
    outputs = tflite("outputs", model)
    with mount(model, "edit") as mnt:
        assert (mnt / "arith.constant").stat().st_ino == (mnt / "arith.constant5").stat().st_ino
        (mnt / "arith.constant5").write_bytes(bytes(64))
        assert (mnt / "arith.constant").read_bytes() == bytes(64)
        assert "share a buffer" in mnt.log()
    after = tflite("outputs", model)
    assert all(after[key] != outputs[key] for key in outputs)


def test_a_buffer_with_two_meanings_is_not_overwritten(changed, modelfs):
    model = changed("float32.tflite", "arith.constant", shape=[4, 8], twin="other")
    done = modelfs("cp", fixture("float32.tflite"), "arith.constant", model, status=1)
    assert "also those of other" in done.stderr


def test_check_finds_what_the_interpreter_refuses(changed, modelfs):
    model = changed("float32.tflite", "arith.constant", shape=[2, 17])
    assert "do not fit its type and shape" in modelfs("check", model, status=1).stdout
