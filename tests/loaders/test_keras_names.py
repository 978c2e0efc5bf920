"""No tensor shows under another's name, and what cannot be named or renamed says why."""

import json

import h5py
import numpy as np
import pytest

from support.archives import members, pack
from support.judge import JudgeError

TF1, KERAS2, KERAS3 = ("tf114", "tf"), ("tf219", "tf_keras"), ("tf219", "keras")


@pytest.fixture
def keras(judge):
    return lambda loader, function, *args, **options: judge(loader[0])(
        f"keras_names.{function}", loader[1], *args, **options
    )


@pytest.fixture
def saved(keras, tmp_path):
    def save(loader, name, *build, **options):
        keras(loader, "save", tmp_path / name, *build, **options)
        return tmp_path / name

    return save


def digits(mnt):
    """The first value of each tensor, which in a kernel is the digit in its layer's name."""
    return {path: int(np.frombuffer(data[:4], "f4")[0]) for path, data in mnt.tree().items()}


NAMED = {"a1/kernel": 1, "b2/kernel": 2, "c3/kernel": 3}


@pytest.mark.parametrize(
    ("loader", "build", "expected"),
    [
        (KERAS3, ["subclass_with_more_layers", "stem", "stack"], NAMED),
        (KERAS3, ["subclass_with_more_layers", "stem", "body"], NAMED),
        (
            KERAS2,
            ["subclass_with_more_layers", "inlet", "body"],
            {"layers/dense/kernel": 1, "layers/dense_1/kernel": 2, "layers/dense_2/kernel": 3},
        ),
        (KERAS3, ["layer_in_an_attribute"], {f"dense_{i}/kernel": i for i in (1, 2, 3)}),
        (
            KERAS2,
            ["layer_in_an_attribute"],
            {"stem/0": 1, "layers/dense/kernel": 2, "layers/dense_1/kernel": 3},
        ),
        (
            KERAS3,
            ["layer_shared_with_a_nested_model"],
            {"inner/a1/kernel": 1, "b2/kernel": 2, "c3/kernel": 3},
        ),
        (
            KERAS2,
            ["layer_shared_with_a_nested_model"],
            {"inner/a1/kernel": 1, "layers/dense/kernel": 2, "layers/dense_1/kernel": 3},
        ),
    ],
)
def test_a_record_is_paired_only_where_the_file_settles_it(loader, build, expected, saved, mount):
    assert digits(mount(saved(loader, "m.keras", *build))) == expected


def test_a_config_edited_by_hand_goes_by_position_as_keras_does(saved, mount):
    model = saved(KERAS3, "m.keras", "chain", "a1", "b2")
    config = members(model)["config.json"].replace(b'"b2"', b'"c2"').replace(b'"a1"', b'"b2"')
    pack(model, {**members(model), "config.json": config})
    assert digits(mount(model)) == {"b2/kernel": 1, "c2/kernel": 2}


def test_a_scope_that_tensorflow_1_numbered(saved, mount, run):
    model = saved(TF1, "m.h5", "scopes_numbered_by_tensorflow_1")
    with mount(model) as mnt:
        assert mnt.tensors()["base/d1/kernel"]["key"].endswith("base/d1_1/kernel:0")
        assert digits(mnt) == {"base/d1/kernel": 1, "base/d1_1/kernel": 0}
        run("mv", mnt / "base/d1_1", mnt / "base/last")
    assert digits(mount(model)) == {"base/d1/kernel": 1, "base/last/kernel": 0}


def test_a_custom_class_of_other_shapes_keeps_its_numbers(saved, mount):
    model = saved(KERAS3, "m.weights.h5", "custom", "Dense")
    assert set(mount(model).tensors()) == {"dense/0", "dense/1", "z9/kernel"}


@pytest.mark.parametrize(("mode", "more"), [("gptq", []), ("awq", ["awq_scales"])])
def test_gptq_and_awq(mode, more, saved, mount):
    rows = mount(saved(KERAS3, "m.weights.h5", "quantized", mode)).tensors()
    assert set(rows) == {f"q/{x}" for x in ("bias", "kernel", "kernel_scale", "g_idx", *more)}
    assert (rows["q/bias"]["dtype"], rows["q/kernel"]["dtype"]) == ("float32", "uint8")


def test_by_layers_every_format_gives_one_tree(saved, keras, mount, modelfs, run):
    model = saved(KERAS2, "m.h5", "nested_normalization")
    assert "base/mean" in mount(model, "ro").tensors()
    expected = {"base/a1/kernel", "base/norm/mean", "base/norm/variance", "base/norm/count"}
    for other in model, saved(KERAS2, "m.keras", "nested_normalization"):
        assert set(mount(other, "ro", "layout=layers").tensors()) == expected
    weights = saved(KERAS3, "m.weights.h5", "nested_normalization")
    assert set(mount(weights, "ro", "layout=layers").tensors()) == expected

    _, before = keras(KERAS2, "load", model)
    with mount(model, "layout=layers") as mnt:
        run("mv", mnt / "base/norm", mnt / "base/scaled")
    modelfs("mv", "-o", "layout=layers", model, "base/scaled", "base/first")
    names, after = keras(KERAS2, "load", model)
    assert ("first" in names, after) == (True, before)


@pytest.mark.parametrize("name", ["m.keras", "m.h5"])
def test_renaming_a_layer_that_its_code_names_warns(name, saved, keras, modelfs, mount, run):
    model = saved(KERAS3, name, "custom", "Block")
    warning = "the layer 'block/{}' is in no config"
    assert warning.format("a1") in modelfs("mv", model, "block/a1", "block/b").stderr
    with mount(model) as mnt:
        run("mv", mnt / "block/b", mnt / "block/c")
        assert warning.format("b") in mnt.log()
    assert modelfs("mv", model, "block", "outer").stderr == ""
    assert {"outer", "a1"} <= set(keras(KERAS3, "load", model)[0])


@pytest.mark.parametrize(("loader", "name"), [(KERAS2, "weights.h5"), (KERAS3, "m.weights.h5")])
def test_renaming_a_layer_of_a_weights_file_warns(loader, name, saved, modelfs):
    model = saved(loader, name, "chain", "a1", "b2")
    assert modelfs("rename", model, "s/^/x/").stderr.count("weights and no config") == 1


@pytest.mark.parametrize(
    ("name", "functional", "cure"),
    [("m.h5", False, "mv"), ("m.h5", False, ""), ("m.keras", False, ""), ("m.h5", True, "")],
)
def test_layers_that_load_with_one_name_are_parted(
    name, functional, cure, saved, keras, modelfs, mount, run
):
    model = saved(KERAS2, name, "custom", "Squash", "Squash", functional=functional)
    with pytest.raises(JudgeError, match=r"unique names|is used 2 times"):
        keras(KERAS2, "load", model)
    assert "cure it with" in modelfs("check", model, status=1).stdout
    if cure == "mv":
        with mount(model) as mnt:
            run("mv", mnt / "Squash~2", mnt / "other")
    else:
        modelfs("rename", model, "--duplicates")
    modelfs("check", model)
    assert np.allclose(keras(KERAS2, "load", model)[1], 36 * np.tanh(np.tanh(1)))


def test_namesakes_are_not_renamed_beside_a_written_config(saved, mount, run):
    with mount(saved(KERAS2, "m.h5", "custom", "Squash", "Squash"), "edit") as mnt:
        run("mv", mnt / "Squash", mnt / "first")
        config = json.loads(mnt.report("meta/config.json"))["config"]
        assert [x["config"]["name"] for x in config["layers"]][1:3] == ["first", "Squash"]
        run("sed", "-i", "s/linear/relu/", mnt / ".modelfs/meta/config.json", status=None)
        assert "run sync between the two" in mnt.log()


@pytest.mark.parametrize("way", ["mount", "command"])
def test_a_layer_leaves_a_file_of_weights(way, saved, keras, modelfs, mount, run):
    model = saved(KERAS2, "weights.h5", "chain", "a1", "b2", "c3")
    with pytest.raises(JudgeError, match="Layer count mismatch when loading weights from file"):
        keras(KERAS2, "load_into_chain", model, 2)
    if way == "mount":
        with mount(model, "edit") as mnt:
            run("rm", "-r", mnt / "b2")
            run("mv", mnt / "c3", mnt / "b2")
    else:
        modelfs("rm", model, "b2")
    modelfs("check", model)
    assert keras(KERAS2, "load_into_chain", model, 2) == [1, 3]
    with h5py.File(model) as file:
        assert set(file) == {*file.attrs["layer_names"], "top_level_model_weights"}


@pytest.mark.parametrize(("link", "path"), [("b2", "b2"), ("b2/b2/kernel:0", "b2/kernel")])
def test_a_stale_entry_leaves_its_list(link, path, saved, keras, modelfs):
    model = saved(KERAS2, "weights.h5", "chain", "a1", "b2", "c3")
    with h5py.File(model, "r+") as file:
        del file[link]
    report = modelfs("check", model, status=1).stdout
    assert "modelfs rm" in report
    assert "failed" not in report
    modelfs("rm", model, path)
    modelfs("check", model)
    assert keras(KERAS2, "load_into_chain", model, 2) == [1, 3]


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (["lookup", False], "such as StringLookup"),
        (["lookup", True], "such as StringLookup"),
        (["custom", "Unnamed"], "give each add_weight() call a name"),
        (["without_get_config"], "without get_config()"),
    ],
)
def test_a_failed_save_is_reported_with_its_cause(build, cause, saved, modelfs, tmp_path):
    with pytest.raises(JudgeError):
        saved(KERAS2, "m.h5", *build)
    report = modelfs("check", tmp_path / "m.h5", status=1).stdout
    assert cause in report
    assert "distinct names" not in report
