"""Keras 3 and Keras 2.15 judge the names and the edits of .keras and .weights.h5 files."""

import hashlib
import json
import re

import numpy as np
import pytest

from support.archives import datasets, members, unpack
from support.judge import JudgeError
from support.models import fixture
from support.settings import LONG
from support.tree import snapshot

WHOLE = ["k3_func.keras", "tf215_func.keras"]
LOADABLE = [*WHOLE, "k3_assets.keras", "k3_dtypes.keras", "k3_seq.keras", "net.keras"]


@pytest.fixture
def keras(judge, request):
    """Calls judges/keras_native.py under the Keras that wrote the test's model `name`."""
    name = getattr(request.node, "callspec", None) and request.node.callspec.params.get("name")
    loader = judge("tf215" if str(name).startswith("tf215") else "tf219")
    return lambda function, *args, **options: loader(f"keras_native.{function}", *args, **options)


def digests(mnt):
    return {path: hashlib.sha256(content).hexdigest() for path, content in mnt.tree().items()}


def prefixed(path):
    return "/".join(f"new_{component}" for component in path.split("/"))


@pytest.mark.parametrize("name", LOADABLE)
def test_each_weight_is_where_keras_has_it(name, mount, keras):
    assert digests(mount(fixture(name), "weights_only")) == keras("weights", fixture(name))


@pytest.mark.parametrize(
    ("loader", "not_covered"),
    [("tf215", ["AbstractRNNCell"]), ("tf219", ["FlaxLayer", "JaxLayer"])],
)
def test_every_built_in_layer_lines_up_with_h5(loader, not_covered, judge, mount, run, tmp_path):
    native, legacy = tmp_path / "all.keras", tmp_path / "all.h5"
    assert judge(loader)("keras_builtins.save_all", native, legacy) == not_covered
    run("diff", "-r", mount(native, "weights_only"), mount(legacy, "weights_only"))


@pytest.mark.parametrize("name", [*LOADABLE, "k3_func_deflated.keras", "unpacked"])
def test_renaming_every_layer_keeps_outputs_and_training(name, copy_model, mount, keras, tmp_path):
    model = unpack(fixture(WHOLE[0]), tmp_path / name) if name == "unpacked" else copy_model(name)
    before = keras("behaviour", model)
    with mount(model) as mnt:
        folders = [path for path, content in mnt.tree(folders=True).items() if content is None]
        layers = [path for path in folders if not re.match("optimizer|metrics", path)]
        for path in sorted(layers, reverse=True):
            (mnt / path).rename((mnt / path).with_name(f"new_{(mnt / path).name}"))
        (mnt / ".modelfs/meta/name").write_text("renamed\n")
    assert keras("behaviour", model) == before | {
        "name": "renamed",
        "layers": [prefixed(path) for path in before["layers"]],
        "inputs": [prefixed(path) for path in before["inputs"]],
    }


@pytest.mark.parametrize("name", WHOLE)
def test_two_outputs_swap_their_names(name, copy_model, modelfs, keras):
    model = copy_model(name)
    before = keras("behaviour", model)
    modelfs("rename", model, "s/^head/was_head/", "s/^aux/head/", "s/^was_head/aux/")
    swapped = [{"head": "aux", "aux": "head"}.get(path, path) for path in before["layers"]]
    assert keras("behaviour", model) == before | {"layers": swapped}


APPLICATIONS = ["DenseNet121", "EfficientNetB0", "InceptionV3", "MobileNetV3Small", "ResNet50V2"]


@pytest.mark.parametrize(
    ("name", "application"),
    [("k3", "MobileNet")] + [(name, x) for name in ("k3", "tf215") for x in APPLICATIONS] * LONG,
)
def test_a_published_architecture_survives_renames(name, application, modelfs, keras, tmp_path):
    model = tmp_path / "model.keras"
    before = keras("save_application", application, model)
    modelfs("rename", model, "s/^/new_/")
    after = keras("behaviour", model)
    assert after["layers"] == [f"new_{layer}" for layer in before["layers"]]
    assert after["outputs"] == before["outputs"]
    assert np.any(np.array(before["outputs"]) != 0)


@pytest.mark.parametrize("how", ["layers", "graphs"])
def test_two_models_join_after_renames(how, copy_model, mount, modelfs, keras):
    first, second = fixture("k3_seq.keras"), copy_model("k3_seq_b.keras")
    with pytest.raises(JudgeError, match="is used 2 times"):
        keras("join", first, second, how)
    if how == "layers":
        with mount(second) as mnt:
            (mnt / ".modelfs/meta/name").write_text("second\n")
    else:
        modelfs("rename", second, "s/^/b_/")
    assert keras("join", first, second, how)


def test_in_keras_3_a_keras_file_leads_to_an_h5(copy_model, modelfs, keras, tmp_path):
    model, target = copy_model("k3_func.keras"), tmp_path / "trained.h5"
    with pytest.raises(JudgeError, match="name already exists"):
        keras("train_and_save_h5", model, target)
    modelfs("rename", model, "--duplicates")
    keras("train_and_save_h5", model, target)


@pytest.mark.parametrize("name", ["tf215"])
def test_nested_namesakes_can_be_saved_after_a_rename(name, modelfs, keras, tmp_path):
    model, target = tmp_path / "model.keras", tmp_path / "trained.h5"
    keras("save_namesakes", model)
    with pytest.raises(JudgeError, match="name already exists"):
        keras("train_and_save_h5", model, target)
    assert "right/dense" in modelfs("check", model, status=1).stdout
    modelfs("rename", model, "--duplicates")
    modelfs("check", model)
    keras("train_and_save_h5", model, target)


@pytest.mark.parametrize("name", ["k3", "tf215"])
def test_a_shared_layer_has_its_weights_where_it_is_first_met(name, mount, keras, tmp_path):
    model = tmp_path / "model.keras"
    saved = keras("save_shared", model)
    assert digests(mount(model)) == {x: saved[x] for x in saved if "inner/shared" not in x}


def test_a_wrapped_layer_is_renamed_but_no_part_of_a_layer(modelfs, keras, tmp_path):
    model = tmp_path / "model.keras"
    keras("save_wrappers", model)
    before = keras("outputs", model)
    for part in ("both/forward_lstm", "both/forward_lstm/lstm_cell", "attention/query"):
        refusal = modelfs("mv", model, part, f"{part}_2", status=1).stderr
        assert f"Keras names '{part}' itself" in refusal
    modelfs("mv", model, "each/step", "each/stride")
    assert keras("outputs", model) == before
    assert keras("wrapped_name", model, "each") == "stride"


@pytest.mark.parametrize("sharding", [{}, {"max_shard_size": 40 / 1024**3}])
def test_a_group_follows_a_renamed_attribute(sharding, modelfs, keras, tmp_path):
    model = tmp_path / ("net.weights.json" if sharding else "net.weights.h5")
    keras("save_subclassed", model, **sharding)
    before = keras("subclassed_outputs", model, "encoder")
    with pytest.raises(JudgeError, match="could not be loaded"):
        keras("subclassed_outputs", model, "body")
    modelfs("mv", "-o", "layout=stored", model, "encoder", "body")
    assert keras("subclassed_outputs", model, "body") == before
    modelfs("check", model)


@pytest.mark.parametrize("name", [*WHOLE, "k3_func_deflated.keras"])
def test_a_stripped_model_computes_the_same(name, copy_model, modelfs, keras):
    model = copy_model(name)
    before, stored, size = keras("behaviour", model), datasets(model), model.stat().st_size
    modelfs("rm", model, "--optimizer")
    after = keras("behaviour", model)
    assert (after["outputs"], after["steps"], before["steps"]) == (before["outputs"], 0, 1)
    assert datasets(model) == {key: x for key, x in stored.items() if "optimizer" not in key}
    removed = sum(len(x) for key, x in stored.items() if "optimizer" in key)
    assert size - model.stat().st_size >= (1 if "deflated" in name else removed)


@pytest.mark.parametrize("name", ["k3_func", "tf215_func"])
def test_stripped_and_overwritten_weights_load(name, copy_model, mount, run, keras):
    weights = copy_model(f"{name}.weights.h5")
    with mount(weights, "edit") as mnt:
        run("rm", "-r", mnt / "optimizer")
        (path,) = (x for x, row in mnt.tensors().items() if row["key"] == "layers/dense/vars/1")
        (mnt / path).write_bytes(bytes(16))
    expected = keras("weights", fixture(f"{name}.keras"))
    expected["encoder/bias"] = hashlib.sha256(bytes(16)).hexdigest()
    assert keras("weights", fixture(f"{name}.keras"), weights) == expected


def test_stripping_shards_drops_the_empty_ones(mount, modelfs, keras, tmp_path):
    whole, index = fixture("k3_func.keras"), tmp_path / "shards" / "m.weights.json"
    index.parent.mkdir()
    keras("save_trained_shards", whole, index)
    before, tree = snapshot(index.parent), mount(index, "weights_only").tree()
    modelfs("rm", index, "--optimizer")

    listing = json.loads(index.read_text())
    listed = {name for names in listing["weight_map"].values() for name in np.atleast_1d(names)}
    assert set(snapshot(index.parent)) == listed | {index.name} < set(before)
    assert listing["metadata"]["total_size"] == sum(map(len, tree.values()))
    assert not [group for group in listing["weight_map"] if "optimizer" in group]
    assert mount(index).tree() == tree
    assert keras("weights", whole, index) == keras("weights", whole)
    modelfs("check", index)


@pytest.mark.parametrize("name", [*WHOLE, "k3_func_deflated.keras"])
def test_new_values_and_a_mended_config_load(name, copy_model, mount, run, keras):
    model = copy_model(name)
    expected = keras("weights", model)
    values = np.arange(8, dtype="float32").tobytes()
    with mount(model, "edit") as mnt:
        (mnt / "head").rename(mnt / "top")
        (mnt / "top/kernel").write_bytes(values)
        run("sed", "-i", 's/"tanh"/"relu"/', mnt / ".modelfs/meta/config.json")
        run("sed", "-i", 's/"date_saved"/"made"/', mnt / ".modelfs/meta/metadata.json")
    expected = {path.replace("head", "top"): digest for path, digest in expected.items()}
    assert keras("weights", model) == expected | {"top/kernel": hashlib.sha256(values).hexdigest()}
    assert keras("activation", model, "encoder") == "relu"
    assert "made" in json.loads(members(model)["metadata.json"])


@pytest.mark.parametrize("target", ["net.keras", "net.h5", "net_savedmodel"])
def test_a_copied_layer_gives_the_outputs_of_its_source(target, copy_model, mount, run, keras):
    source, model = fixture("net_tuned.h5"), copy_model(target)
    expected = keras("outputs", source, tf_keras=True)
    options = {"tf_keras": target != "net.keras"}
    assert not np.allclose(keras("outputs", model, **options), expected)
    with mount(model, "edit") as mnt:
        run("cp", "-r", mount(source) / "head", mnt)
    assert np.allclose(keras("outputs", model, **options), expected, rtol=1e-6, atol=1e-6)
