"""`check` with several models, with --for, and where it says that a NaN is."""

import json

import h5py
import numpy as np
import pytest

from support.archives import with_windows_paths
from support.models import fixture, fixture_names

FOR = ("check", "--for", "keras3")


def lines(done, kind):
    rows = [line.split("\t") for line in done.stdout.splitlines()]
    return [row[1:] for row in rows if row[0] == kind]


def config_of(model):
    with h5py.File(model) as file:
        return json.loads(file.attrs["model_config"])


def with_config(model, change):
    config = config_of(model)
    change(config)
    with h5py.File(model, "a") as file:
        file.attrs["model_config"] = json.dumps(config)
    return model


def test_several_models_give_the_worst_status(modelfs):
    sound, broken = fixture("net.h5"), fixture("dtypes.safetensors")
    modelfs("check", sound, sound)
    done = modelfs("check", broken, sound, status=1)
    summaries = [f"{broken}: 1 problem found", f"{sound}: no problems found"]
    assert done.stdout.splitlines()[1:] == summaries
    done = modelfs("check", "absent.h5", broken, sound, status=2)
    assert done.stdout.splitlines()[1:] == summaries
    assert "absent.h5" in done.stderr


def test_several_models_are_each_repaired(modelfs, copy_model):
    models = [copy_model(name) for name in ("tf114_seq.h5", "tf215_slash.h5")]
    modelfs(*FOR, "--fix", "absent.h5", *models, status=2)
    modelfs(*FOR, *models)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--for", "keras4", "a"], "--for takes keras3, not 'keras4'"),
        (["--fix", "-o", "output=c", "a", "b"], "output= goes with one model"),
    ],
)
def test_bad_usage(modelfs, words, message):
    assert message in modelfs("check", *words, status=2).stderr


@pytest.mark.parametrize(
    ("dtype", "shape", "index"),
    [("f4", (3, 4, 5), (1, 2, 3)), ("f2", (700, 1000), (600, 7)), ("c8", (2, 2000), (1, 1999))],
)
def test_the_first_value_that_is_not_finite(modelfs, tmp_path, dtype, shape, index):
    values = np.ones(shape, dtype)
    values.flat[-1] = np.nan
    values[index] = np.inf
    with h5py.File(tmp_path / "model.h5", "w") as file:
        file["w"] = values
    line = modelfs("check", tmp_path / "model.h5", status=1).stdout.splitlines()[0]
    assert line.endswith(f" values; the first is at [{','.join(map(str, index))}]")


@pytest.mark.parametrize(
    ("name", "remedy"),
    [
        ("net_savedmodel", "save it as .h5"),
        ("net.safetensors", "reads only whole .h5 and .keras"),
        ("tf215_seq_weights.h5", "load_weights"),
        ("net.weights.h5", "load_weights"),
    ],
)
def test_what_is_no_whole_keras_model(modelfs, name, remedy):
    ((_, problem),) = lines(modelfs(*FOR, fixture(name), status=1), "defect")
    assert remedy in problem


def test_models_of_keras_3_need_nothing(modelfs):
    models = map(fixture, [*fixture_names("k3_*.keras"), "k3_seq.h5", "k3_func.h5", "k3_rnn.h5"])
    done = modelfs(*FOR, *models, status=None)
    assert (lines(done, "defect"), done.stderr) == ([], "")


def test_a_costly_repair_is_made_only_on_a_copy(modelfs, copy_model, tmp_path):
    model, copy = copy_model("tf215_func.h5"), tmp_path / "copy.h5"
    before = model.read_bytes()
    ((place, problem),) = lines(modelfs(*FOR, "--fix", model, status=1), "defect")
    assert place == "inner"
    assert "Keras 2 does not load the result" in problem and "-o output=" in problem
    done = modelfs(*FOR, "--fix", "-o", f"output={copy}", model, status=None)
    assert "Keras 2 does not load the result" in lines(done, "fixed")[0][1]
    assert model.read_bytes() == before

    repaired = copy.read_bytes()
    assert lines(modelfs(*FOR, "--fix", copy, status=None), "defect") == []
    assert copy.read_bytes() == repaired
    signatures = [modelfs("cat", path, ".modelfs/signatures").stdout for path in (model, copy)]
    assert signatures[0] == signatures[1]


@pytest.mark.parametrize("layout", ["names", "stored"])
def test_a_slash_becomes_an_underscore(modelfs, copy_model, layout):
    model = copy_model("tf215_slash.h5")
    modelfs("mv", model, "conv1/conv", "fc_out")
    kernel = modelfs("cat", model, "fc/out/kernel", text=False).stdout
    modelfs(*FOR, "--fix", "-o", f"layout={layout}", model)
    assert modelfs("cat", model, "fc_out_1/kernel", text=False).stdout == kernel


def test_only_a_value_that_keras_3_assumes_is_dropped(modelfs, copy_model):
    def change(config):
        first, *_, last = config["config"]["layers"][1:]
        first["config"]["dynamic"], last["config"]["dynamic"] = False, True

    model = with_config(copy_model("tf215_seq.h5"), change)
    done = modelfs(*FOR, "--fix", model, status=1)
    assert [place for place, _ in lines(done, "fixed")] == ["dense"]
    assert [place for place, _ in lines(done, "defect")] == ["dense_1"]
    first, *_, last = config_of(model)["config"]["layers"][1:]
    assert "dynamic" not in first["config"] and last["config"]["dynamic"] is True


def test_a_sequential_that_is_a_bare_list(modelfs, copy_model):
    def change(config):
        config["config"] = config["config"]["layers"]

    model, twin = with_config(copy_model("keras224_seq.h5"), change), fixture("keras224_seq.h5")
    modelfs(*FOR, "--fix", model)
    config = config_of(model)["config"]
    assert config["name"] == "sequential"
    assert config["layers"][0]["config"]["batch_input_shape"] == [None, 3]
    assert config["layers"][1:] == config_of(twin)["config"]["layers"]


def test_windows_paths_become_those_of_linux(modelfs, tmp_path):
    original = fixture("tf215_func.keras")
    model = with_windows_paths(tmp_path / "windows.keras", original)
    assert len(lines(modelfs("check", "--fix", model, status=None), "fixed")) == 1
    listings = [modelfs("ls", "--stats", "-o", "layout=stored", m) for m in (model, original)]
    assert listings[0].stdout == listings[1].stdout
