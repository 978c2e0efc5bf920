"""A rename leaves training as it was, or is refused: judged by evaluate() and one step of fit()."""

import json

import pytest

from support.archives import members, pack
from support.tree import snapshot

MSE, MAE = "mean_squared_error", "mean_absolute_error"
BY_KEY = {"loss": {"a": MSE, "b": MAE}, "metrics": {"a": [MAE], "b": [MSE]}}
WEIGHTED = {"loss": [MSE, MAE], "loss_weights": {"a": 1.0, "b": 5.0}}
ODD_NAME = {"loss": {"class_name": MSE, "b": MAE}}
TF1, KERAS2, KERAS3 = ("tf114", "tf"), ("tf219", "tf_keras"), ("tf219", "keras")


@pytest.fixture
def keras(judge):
    return lambda loader, function, *args, **options: judge(loader[0])(
        f"keras_training.{function}", loader[1], *args, **options
    )


@pytest.fixture(params=["mount", "command"])
def move(request, modelfs, mount, run):
    """move(model, old, new) gives what modelfs said."""

    def by_mount(model, old, new, status=0):
        with mount(model) as mnt:
            run("mv", mnt / old, mnt / new, status=status)
            return mnt.log()

    def by_command(model, old, new, status=0):
        return modelfs("mv", model, old, new, status=status).stderr

    return by_mount if request.param == "mount" else by_command


@pytest.mark.parametrize(
    ("loader", "name", "heads", "options"),
    [
        (TF1, "m.h5", ["a", "b"], {"keys": "ab", **BY_KEY}),
        (KERAS2, "m.h5", ["a", "b"], {"keys": "ab", **BY_KEY}),
        (KERAS2, "saved_model", ["a", "b"], {"keys": "ab", **BY_KEY}),
        (KERAS2, "m.keras", ["a", "b"], {"keys": "ab", **BY_KEY}),
        (KERAS2, "m.h5", ["a", "other"], {"keys": "ab", "loss": BY_KEY["loss"]}),
        (KERAS3, "m.keras", ["a", "b"], {"keys": "ab", **BY_KEY}),
        (KERAS2, "m.keras", ["a", "b"], WEIGHTED),
        (KERAS3, "m.keras", ["a", "b"], WEIGHTED),
        (KERAS3, "m.h5", ["a", "b"], WEIGHTED),
        (KERAS3, "m.keras", ["a", "b"], {**WEIGHTED, **BY_KEY}),
        (KERAS3, "m.keras", ["class_name", "b"], ODD_NAME),
    ],
)
def test_compile_settings_follow_an_output(
    loader, name, heads, options, keras, modelfs, mount, run, tmp_path
):
    model = tmp_path / name
    keras(loader, "save", model, heads, **options)
    before = keras(loader, "training", model)
    modelfs("mv", model, heads[0], "y")
    with mount(model) as mnt:
        run("mv", mnt / "y", mnt / "z")
    assert keras(loader, "training", model) == before


@pytest.mark.parametrize("optimizer", ["muon", "map"])
def test_an_optimizer_that_chooses_by_path_keeps_its_state(optimizer, move, keras, tmp_path):
    model = tmp_path / "m.keras"
    keras(KERAS3, "save", model, ["head"], optimizer=optimizer, trained=True, loss=MSE)
    before = keras(KERAS3, "training", model)
    move(model, "head", "out")
    assert keras(KERAS3, "training", model) == before
    assert before["steps"] == 2


@pytest.mark.parametrize(
    ("options", "old", "new", "reason"),
    [
        ({"optimizer": "muon", "loss": MSE}, "body", "pre_head", "by the pattern 'head'"),
        ({"optimizer": "muon", "loss": MSE}, "body", "Embedding", '"exclude_embeddings"'),
        ({"loss": {"head": MSE}}, "head", "class_name", "Keras would misread"),
    ],
)
def test_a_rename_that_would_alter_training_is_refused(
    options, old, new, reason, move, keras, tmp_path
):
    model = tmp_path / "m.keras"
    keras(KERAS3, "save", model, ["head"], **options)
    before = snapshot(model)
    assert reason in move(model, old, new, status=1)
    assert snapshot(model) == before


def test_a_pattern_that_the_user_changes_is_left_alone(keras, mount, run, tmp_path):
    model = tmp_path / "m.keras"
    keras(KERAS3, "save", model, ["head"], optimizer="muon", trained=True, loss=MSE)
    before = keras(KERAS3, "training", model)
    with mount(model, "edit") as mnt:
        run("mv", mnt / "body", mnt / "pre_head")
        config = json.loads(mnt.report("meta/config.json"))
        config["compile_config"]["optimizer"]["config"]["exclude_layers"] = ["^head/"]
        (mnt / ".modelfs/meta/config.json").write_text(json.dumps(config))
    assert keras(KERAS3, "training", model) == before


def test_layers_cannot_take_each_others_keys(keras, modelfs, tmp_path):
    model = tmp_path / "m.h5"
    keras(KERAS2, "save", model, ["p", "q"], keys="ab", loss=BY_KEY["loss"])
    refusal = modelfs("rename", model, "s/^p/b/", "s/^q/a/", status=1).stderr
    assert "'b' is the key of another output" in refusal


def as_if_saved_by(version, model):
    return pack(model, {**members(model), "metadata.json": json.dumps({"keras_version": version})})


def test_keras_3_5_pairs_losses_by_sorted_key(keras, modelfs, tmp_path):
    model = tmp_path / "m.keras"
    keras(KERAS3, "save", model, ["a", "b"], **{**WEIGHTED, **BY_KEY})
    before = keras(KERAS3, "training", model)
    modelfs("mv", as_if_saved_by("3.5.0", model), "a", "z")
    settings = json.loads(members(model)["config.json"])["compile_config"]
    assert (settings["loss"], settings["loss_weights"]) == ([MSE, MAE], [1.0, 5.0])
    assert keras(KERAS3, "training", model) == before


def test_before_keras_3_12_a_dictionary_of_outputs_goes_by_layer(keras, modelfs, tmp_path):
    model = tmp_path / "m.keras"
    keras(KERAS3, "save", model, ["a", "b"], keys="ab", **BY_KEY)
    refusal = modelfs("mv", as_if_saved_by("3.11.2", model), "a", "z", status=1).stderr
    assert "Keras 3.11 finds the output 'a' of a dictionary by its layer's name" in refusal
    modelfs("mv", model, "body", "trunk")
