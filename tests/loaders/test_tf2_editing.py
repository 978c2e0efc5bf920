"""Overwrites, removals and repairs in TF2 models, judged by TensorFlow."""

import numpy as np
import pytest

from support import bundles
from support.judge import JudgeError
from support.models import fixture


def data_size(model):
    return sum(path.stat().st_size for path in model.rglob("*.data-*"))


def test_a_layer_copied_from_an_h5_gives_its_outputs(copy_model, mount, run, tf219):
    model = copy_model("net_savedmodel")
    source = mount(fixture("net_tuned.h5"), "ro")
    with mount(model, "edit") as mnt:
        run("cp", "-r", source / "head", mnt.path)
    outputs = tf219("tf2.load_keras", fixture("net_tuned.h5"))["outputs"]
    assert outputs != tf219("tf2.load_keras", fixture("net_savedmodel"))["outputs"]
    assert tf219("tf2.load_keras", model)["outputs"] == outputs
    np.testing.assert_allclose(tf219("tf2.graph", model)["head"], outputs[0], rtol=1e-5)


@pytest.mark.parametrize("layout", ["names", "stored"])
def test_both_of_keras_3s_copies_are_written(layout, copy_model, mount, tf219):
    model = copy_model("tf219_keras3_export")
    with mount(model, "edit", f"layout={layout}") as mnt:
        (path,) = (p for p, row in mnt.tensors().items() if row["key"].startswith("variables/4/"))
        (mnt / path).write_bytes((np.fromfile(mnt / path, "float32") + 8).tobytes())
    before = tf219("tf2.graph", fixture("tf219_keras3_export"))["output_0"]
    after = tf219("tf2.graph", model)
    assert tf219("tf2.eager", model)["outputs"] == after
    np.testing.assert_allclose(after["output_0"], np.add(before, 8), rtol=1e-5)


@pytest.mark.parametrize("name", ["tf24_keras_adam", "tf215_keras_adam", "tf215_keras_legacy_adam"])
def test_a_stripped_model_is_smaller_and_computes_the_same(name, copy_model, mount, modelfs, judge):
    tf, model = judge(name.split("_")[0]), copy_model(name)
    rows = mount(fixture(name), "ro").tensors().values()
    removed = sum(int(row["bytes"]) for row in rows if row["role"] == "optimizer")
    modelfs("rm", model, "--optimizer")
    assert data_size(model) <= data_size(fixture(name)) - removed < data_size(fixture(name))
    assert not [key for key in tf("tf2.read", bundles.prefix_of(model)) if "optimizer" in key]
    outputs = tf("tf2.graph", fixture(name))
    assert tf("tf2.graph", model) == tf("tf2.eager", model)["outputs"] == outputs
    loaded = tf("tf2.load_keras", model, train=True)
    np.testing.assert_allclose(loaded["outputs"][0], outputs["dense"], rtol=1e-5)
    assert loaded["trained"] != loaded["outputs"]


@pytest.mark.parametrize("name", ["tf24_ckpt_keras", "tf215_ckpt_keras"])
def test_a_stripped_checkpoint_restores_its_weights(name, copy_model, modelfs, judge):
    tf, model = judge(name.split("_")[0]), copy_model(name)
    before = tf("tf2.resume", bundles.prefix_of(model), "model", "optimizer")
    modelfs("rm", model, "--optimizer")
    after = tf("tf2.resume", bundles.prefix_of(model), "model", "optimizer")
    assert after["restored"] == before["restored"]
    assert after["trained"] != before["trained"]
    assert data_size(model) < data_size(fixture(name))


def test_a_layer_leaves_a_checkpoint_with_its_slots(copy_model, modelfs, tf24):
    model = copy_model("tf24_ckpt_keras")
    before = tf24("tf2.read", bundles.prefix_of(model))
    modelfs("rm", model, "model/layer_with_weights-2")
    after = tf24("tf2.read", bundles.prefix_of(model))
    assert set(after) == {key for key in before if "layer_with_weights-2" not in key}
    tf24("tf2.resume", bundles.prefix_of(model), "model", "optimizer")
    gone = {"model/layer_with_weights-2/bias": ["float32", [2]]}
    with pytest.raises(JudgeError, match="AssertionError.*not bound"):
        tf24("tf2.restore_paths", bundles.prefix_of(model), gone)


@pytest.mark.parametrize("cure", [["rm", "--optimizer"], ["check", "--fix"]], ids=["strip", "fix"])
@pytest.mark.parametrize("name", ["tf24_slots_userobject", "tf215_slots_userobject"])
def test_add_slot_is_cured(name, cure, copy_model, modelfs, judge):
    tf, model = judge(name.split("_")[0]), copy_model(name)
    with pytest.raises(JudgeError, match="'_UserObject' object has no attribute 'add_slot'"):
        tf("tf2.eager", model)
    assert "no attribute 'add_slot'" in modelfs("check", model, status=1).stdout
    modelfs(*cure, model)
    modelfs("check", model)
    outputs = tf("tf2.graph", fixture(name))
    assert tf("tf2.eager", model)["outputs"] == tf("tf2.graph", model) == outputs


@pytest.mark.parametrize("version", ["tf215", "tf219"])
def test_captured_slots_survive_the_repair(version, copy_model, mount, modelfs, judge):
    model = copy_model("tf215_slots_captured")
    assert "which a saved function uses" in modelfs("rm", model, "--optimizer", status=1).stderr
    modelfs("check", "--fix", model)
    first, second, third = judge(version)("tf2.train_saved_function", model, 3)
    assert first > second > third
    before, after = mount(fixture("tf215_slots_captured"), "ro"), mount(model, "ro")
    assert (after.tensors(), after.tree()) == (before.tensors(), before.tree())


def test_a_list_closes_up_behind_a_removed_variable(tmp_path, modelfs, tf219):
    model = tmp_path / "lists"
    tf219("tf2_models.lists", model)
    outputs = tf219("tf2.graph", model)
    modelfs("rm", model, "item0")
    assert tf219("tf2.attribute", model, "items") == [[1, 1, 1], [2, 2, 2]]
    assert tf219("tf2.eager", model)["outputs"] == tf219("tf2.graph", model) == outputs


@pytest.mark.parametrize("name", ["tf24_keras_adam", "tf215_keras_adam"])
def test_written_settings_reach_keras(name, copy_model, mount, run, judge):
    tf, model = judge(name.split("_")[0]), copy_model(name)
    with mount(model, "edit") as mnt:
        run("mv", mnt / "dense", mnt / "head")
        meta = mnt / ".modelfs/meta"
        run("sed", "-i", '/"name": "head"/,$s/"linear"/"softmax"/', meta / "config.json")
        run("sed", "-i", 's/"head": 1.0/"head": 0.0/', meta / "training_config.json")
        config = mnt.report("meta/config.json")
    loaded = tf("tf2.load_keras", model)
    np.testing.assert_allclose(np.sum(loaded["outputs"][0], axis=1), 1, rtol=1e-5)
    mnt = mount(model)
    assert mnt.report("meta/config.json") == config
    assert '"head": 0.0' in mnt.report("meta/training_config.json")


def test_a_text_saved_model_is_browsed_and_overwritten(copy_model, mount, modelfs, tf219):
    model = copy_model("tf215_module")
    tf219("tf2_models.text_form", model)
    assert "saved_model.pbtxt" in modelfs("mv", model, "odd", "even", status=1).stderr
    with mount(model, "edit") as mnt:
        assert mnt.tree() == mount(fixture("tf215_module"), "ro").tree()
        (mnt / "unused").write_bytes(np.float32([3, 4]).tobytes())
    assert tf219("tf2.attribute", model, "unused") == [[3, 4]]
