"""Real Keras judges each kind of edit to an .h5 file."""

import functools
import json

import numpy as np
import pytest

from support.judge import JudgeError
from support.models import fixture
from support.settings import LONG

# The environment and the package that load each writer's files.
LOADERS = {
    "keras224": ("tf114", "tf"),
    "tf114": ("tf114", "tf"),
    "tf24": ("tf24", "tf"),
    "tf215": ("tf215", "tf"),
    "tfk219": ("tf219", "tf_keras"),
    "k3": ("tf219", "keras"),
}
WHOLE = [
    "keras224_func.h5",
    *(
        f"{writer}_{kind}.h5"
        for writer in ("tfk219", "k3")
        for kind in ("seq", "func", "rnn", "ops")
    ),
    *(f"tf114_{kind}.h5" for kind in ("seq", "func", "slash")),
    "tf215_slash.h5",
    "tf215_odd_json.h5",
]
APPLICATIONS = [("tfk219", "MobileNet")]
if LONG:
    WHOLE += ["keras224_seq.h5", "tf114_rnn.h5"]
    WHOLE += [
        f"tf{version}_{kind}.h5" for version in (24, 215) for kind in ("seq", "func", "rnn", "ops")
    ]
    APPLICATIONS += [
        *(("tf114", name) for name in ("DenseNet121", "MobileNetV2", "ResNet50", "Xception")),
        *(("tf24", name) for name in ("EfficientNetB0", "MobileNetV3Small", "InceptionV3")),
        *(("tf215", name) for name in ("DenseNet121", "NASNetMobile", "RegNetX002", "VGG16")),
        *(("tfk219", name) for name in ("MobileNetV3Small", "ResNet50V2", "EfficientNetV2B0")),
        *(("k3", name) for name in ("DenseNet121", "MobileNetV2", "ResNet50", "Xception")),
    ]


@pytest.fixture(scope="session")
def keras(judge):
    """keras("k3_seq.h5", "behaviour", ...) calls a judge under the Keras for that file."""

    def call(name, function, *args, **kwargs):
        environment, package = LOADERS[name.split("_")[0]]
        return judge(environment)(f"keras_h5.{function}", package, *args, **kwargs)

    return call


@pytest.fixture(scope="session")
def behaviour(keras):
    """What a fixture, or an edited copy of it, does."""

    @functools.cache
    def original(name):
        return find(name, fixture(name))

    def find(name, path=None):
        if path is None:
            return original(name)
        # Keras 3 cannot resume training from its own .h5 files, nor tf.keras from Keras 2.2's.
        afresh = name.startswith(("k3", "keras224"))
        return keras(name, "behaviour_afresh" if afresh else "behaviour", path)

    return find


def numbers(found):
    return found["outputs"], found.get("trained")


def layers_of(config, prefix=""):
    """The path of each layer in a config, those in a nested model before the model."""
    for layer in config["config"].get("layers", []):
        path = prefix + layer["config"]["name"]
        yield from layers_of(layer, path + "/")
        yield path


def config_of(mnt):
    return json.loads(mnt.report("meta/config.json"))


@pytest.mark.parametrize("name", WHOLE)
def test_renaming_everything_changes_only_the_names(name, copy_model, mount, behaviour):
    model = copy_model(name)
    with mount(model, "edit") as mnt:
        for path in mnt.tensors():
            (mnt / path).rename(mnt / f"{path}.é")
        layers = list(layers_of(config_of(mnt)))
        for path in sorted(layers, reverse=True):
            (mnt / path).rename(mnt / f"{path}-new")
        (mnt / ".modelfs/meta/name").write_text("renamed\n")
        expected = list(layers_of(config_of(mnt)))
    assert len(set(expected) - set(layers)) == len(layers)

    before, after = behaviour(name), behaviour(name, model)
    assert numbers(after) == numbers(before)
    assert after["name"] == "renamed"
    assert len(after["layers"]) == len(before["layers"])
    # Without an InputLayer, a Sequential names its input after its first layer.
    assert {path for path in after["layers"] if not path.endswith("-new_input")} <= set(expected)


@pytest.mark.parametrize("name", WHOLE if LONG else ["tfk219_seq.h5"])
def test_renaming_each_layer_alone(name, copy_model, mount, modelfs, behaviour):
    with mount(fixture(name), "ro") as mnt:
        layers = list(layers_of(config_of(mnt)))
    before = behaviour(name)
    for path in layers:
        model = copy_model(name)
        modelfs("mv", model, path, f"{path}2")
        after = behaviour(name, model)
        assert numbers(after) == numbers(before), path
        assert (f"{path}2" in after["layers"]) == (path in before["layers"])


@pytest.mark.parametrize("name", ["tf114_func.h5", "tfk219_func.h5", "k3_func.h5"])
def test_the_outputs_can_swap_names(name, copy_model, mount, behaviour):
    model = copy_model(name)
    with mount(model, "edit") as mnt:
        for old, new in ("head", "spare"), ("aux", "head"), ("spare", "aux"):
            (mnt / old).rename(mnt / new)
    after = behaviour(name, model)
    assert numbers(after) == numbers(behaviour(name))
    assert after["layers"][-2:] == ["aux", "head"]


def test_a_nested_model_that_gives_two_outputs(keras, modelfs, tmp_path):
    model = tmp_path / "two.h5"
    keras("tfk219", "save_two_headed", model)
    before = keras("tfk219", "behaviour", model)
    modelfs("mv", model, "pair/deep/low", "pair/deep/side")
    modelfs("mv", model, "pair", "both")
    assert modelfs("cat", model, "both/deep/side/kernel", text=False).stdout
    after = keras("tfk219", "behaviour", model)
    assert numbers(after) == numbers(before)
    assert "both/deep/side" in after["layers"]


def test_layers_move_into_folders_and_out_of_them(copy_model, mount, run, behaviour):
    name = "tf215_slash.h5"
    model = copy_model(name)
    with mount(model) as mnt:
        run("mv", mnt / "fc/out", mnt / "last")
        run("mv", mnt / "conv1/bn", mnt / "fc/bn")
        run("mv", mnt / "fc", mnt / "conv1/fc")
    after = behaviour(name, model)
    assert numbers(after) == numbers(behaviour(name))
    assert after["layers"] == ["in", "conv1/conv", "conv1/fc/bn", "conv1/relu", "conv1/fc", "last"]


@pytest.mark.parametrize("writer", ["tf114", "tf24", "tfk219"])
def test_weights_load_by_position_and_by_their_new_names(writer, copy_model, modelfs, keras):
    name = f"{writer}_seq_weights.h5"
    model = copy_model(name)
    modelfs("rename", model, "s/^dense_1/last/", "s/^dense/first/", "s/^batch_normalization/norm/")
    before = keras(name, "sequential_weights", fixture(name))
    assert keras(name, "sequential_weights", model) == before
    assert keras(name, "sequential_weights", model, ["first", "norm", "last"]) == before


@pytest.mark.parametrize(("writer", "first"), [("tf215", "dense_input"), ("k3", "input_layer")])
def test_two_models_join_after_renames(writer, first, copy_model, mount, run, keras, behaviour):
    one, other = fixture(f"{writer}_seq.h5"), copy_model(f"{writer}_seq_b.h5")
    (alone,) = behaviour(other.name)["outputs"]
    with mount(other) as mnt:
        with pytest.raises(JudgeError, match='"sequential" is used 2 times'):
            keras(writer, "join", one, other, nested=True)
        (mnt / ".modelfs/meta/name").write_text("second\n")
        assert keras(writer, "join", one, other, nested=True) == alone

        for layer in "dense", "batch_normalization", "dropout", "dense_1":
            run("mv", mnt / layer, mnt / f"b_{layer}")
        with pytest.raises(JudgeError, match=f'"{first}" is used 2 times'):
            keras(writer, "join", one, other, nested=False)
        run("mv", mnt / first, mnt / "b_input")
        assert keras(writer, "join", one, other, nested=False) == alone


def test_a_loaded_model_takes_a_new_layer_after_a_rename(copy_model, modelfs, keras):
    model = copy_model("tf114_seq.h5")
    with pytest.raises(JudgeError, match='"dense" is used 2 times'):
        keras(model.name, "add_dense", model)
    modelfs("mv", model, "dense", "first")
    assert keras(model.name, "add_dense", model)[-1] == "dense"


@pytest.mark.parametrize("name", ["tfk219_func.h5", "k3_failed_optimizer.h5"])
def test_equal_inner_names_can_be_trained_and_saved(name, copy_model, modelfs, keras):
    model = copy_model(name)
    with pytest.raises(JudgeError, match="name already exists"):
        keras(name, "train_and_save", model)
    assert "inner/dense" in modelfs("check", model, status=1).stdout
    modelfs("rename", model, "--duplicates")
    assert "inner/dense_2" in keras(name, "train_and_save", model)


@pytest.mark.parametrize("writer", ["tf24", "tf215", "k3"] if LONG else ["tf215"])
def test_a_save_that_failed_at_the_optimizer_is_cured(writer, copy_model, modelfs, keras):
    model = copy_model(f"{writer}_failed_optimizer.h5")
    outputs = keras(writer, "behaviour", model, resume=False)["outputs"]
    with pytest.raises(JudgeError, match="KeyError"):
        keras(writer, "behaviour", model)
    modelfs("rm", model, "--optimizer")
    modelfs("rename", model, "--duplicates")
    modelfs("check", model)
    assert keras(writer, "behaviour", model)["outputs"] == outputs


@pytest.mark.parametrize("name", ["tf114_seq.h5", "tfk219_func.h5"])
def test_without_its_optimizer_a_model_trains_afresh(name, copy_model, modelfs, keras, behaviour):
    model = copy_model(name)
    modelfs("rm", model, "--optimizer")
    before, after = behaviour(name), keras(name, "behaviour", model)
    assert after["outputs"] == before["outputs"]
    assert after["trained"] != before["trained"]


def test_keras_3_trains_its_own_file_once_the_optimizer_is_gone(
    copy_model, modelfs, keras, behaviour
):
    model = copy_model("k3_seq.h5")
    modelfs("rm", model, "--optimizer")
    assert keras(model.name, "behaviour", model) == behaviour(model.name)


@pytest.mark.parametrize("writer", ["tf215", "k3"])
def test_copied_layers_give_the_sources_outputs(writer, copy_model, mount, run, behaviour):
    source, model = f"{writer}_seq_b.h5", copy_model(f"{writer}_seq.h5")
    assert behaviour(model.name)["outputs"] != behaviour(source)["outputs"]
    with mount(fixture(source), "ro") as donor, mount(model, "edit") as mnt:
        run("cp", "-r", donor / "dense", donor / "batch_normalization", donor / "dense_1", mnt)
    assert behaviour(model.name, model)["outputs"] == behaviour(source)["outputs"]


def test_a_config_is_mended_with_sed(copy_model, mount, run, keras, behaviour):
    """A setting from a newer Keras stops an older one."""
    model = copy_model("tf114_func.h5")
    config = ".modelfs/meta/config.json"
    with mount(model, "edit") as mnt:
        run("sed", "-i", 's/"units":/"lora_rank": null, &/', mnt / config)
    with pytest.raises(JudgeError, match="lora_rank"):
        behaviour(model.name, model)
    with mount(model, "edit") as mnt:
        run("mv", mnt / "head", mnt / "top")
        run("sed", "-i", 's/"lora_rank": null,//', mnt / config)
        run("mv", mnt / "aux", mnt / "head")
    after = behaviour(model.name, model)
    assert numbers(after) == numbers(behaviour(model.name))
    assert after["layers"][-2:] == ["top", "head"]


def test_a_layer_without_weights_is_taken_out(copy_model, mount, behaviour):
    model = copy_model("tfk219_seq.h5")
    with mount(model, "edit") as mnt:
        config = config_of(mnt)
        layers = config["config"]["layers"]
        layers[:] = [layer for layer in layers if layer["class_name"] != "Dropout"]
        (mnt / ".modelfs/meta/config.json").write_text(json.dumps(config))
    after = behaviour(model.name, model)
    assert after["layers"] == ["dense", "batch_normalization", "dense_1"]
    assert numbers(after) == numbers(behaviour(model.name))


def test_written_compile_settings_take_effect(copy_model, mount, run, behaviour):
    model = copy_model("tfk219_func.h5")
    with mount(model, "edit") as mnt:
        run("mv", mnt / "aux", mnt / "side")
        run("sed", "-i", 's/"side": 0.25/"side": 9/', mnt / ".modelfs/meta/training_config.json")
    before, after = behaviour(model.name), behaviour(model.name, model)
    assert after["outputs"] == before["outputs"]
    assert after["trained"] != before["trained"]


@pytest.mark.parametrize(("writer", "architecture"), APPLICATIONS)
def test_published_architectures(writer, architecture, keras, modelfs, tmp_path):
    model = tmp_path / "application.h5"
    before = keras(writer, "save_application", architecture, model)
    modelfs("rename", model, "s/^/b_/")
    after = keras(writer, "load_application", model)
    assert after["weights"] == before["weights"]
    assert np.array_equal(after["outputs"], before["outputs"])
    assert after["layers"] == [f"b_{path}" for path in before["layers"]]
