"""Commands name tensors by path, by storage key or by glob."""

import numpy as np
import pytest

from support import safetensors_files
from support.models import fixture

KEYS = [
    "model.layers.0.mlp.weight",
    "model.layers.1.mlp.bias",
    "model.layers.1.mlp.weight",
    "model.layers.10.mlp.weight",
    "model.norm.weight",
    "odd.50%",
    "odd.*",
    "weight",
]


@pytest.fixture
def model(tmp_path):
    arrays = {key: np.full(1, number, "u1") for number, key in enumerate(KEYS)}
    return safetensors_files.write(tmp_path / "m.safetensors", arrays)


def keys_of(model):
    return list(safetensors_files.read_header(model)[0])


@pytest.mark.parametrize(
    ("typed", "numbers"),
    [
        ("model.norm.weight", [4]),
        ("model.layers.1", [1, 2]),
        ("model.layers.1.", [1, 2]),
        ("odd.50%", [5]),
        ("odd.50%25", [5]),
        ("odd/*", [6]),
        ("model/layers/1*", [1, 2, 3]),
        ("*/*/weight", [4]),
        ("**/weight", [0, 2, 3, 4, 7]),
        ("model/**bias", [1]),
        ("./model/*/", [0, 1, 2, 3, 4]),
    ],
)
def test_ls_and_rm_take_the_same_tensors(modelfs, model, typed, numbers):
    paths = sorted(KEYS[number].replace(".", "/").replace("%", "%25") for number in numbers)
    assert modelfs("ls", model, typed).stdout.splitlines() == paths
    modelfs("rm", model, typed)
    assert keys_of(model) == [key for number, key in enumerate(KEYS) if number not in numbers]


@pytest.mark.parametrize("typed", ["model.layers.1.mlp.bias", "**/bias"])
def test_cat_takes_a_key_or_a_glob(modelfs, model, typed):
    assert modelfs("cat", model, typed, text=False).stdout == b"\1"
    assert modelfs("cat", "--text", model, typed).stdout.split() == ["1"]


@pytest.mark.parametrize(
    ("old", "new", "number", "key"),
    [
        ("model.norm.weight", "model.final.scale", 4, "model.final.scale"),
        ("model.layers.0", "model.first", 0, "model.first.mlp.weight"),
        ("model.layers.0.", "first.", 0, "first.mlp.weight"),
        ("**/bias", "model/norm", 1, "model.norm.bias"),
    ],
)
def test_mv_reads_new_as_a_key_after_a_key(modelfs, model, old, new, number, key):
    modelfs("mv", model, old, new)
    assert keys_of(model) == [*KEYS[:number], key, *KEYS[number + 1 :]]


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("net.h5", "model_weights/conv"),
        ("net.keras", "layers/conv2d"),
        ("net_savedmodel", "layer_with_weights-0"),
    ],
)
def test_new_is_a_path_where_a_name_is_not_its_key(modelfs, copy_model, name, key):
    model = copy_model(name)
    modelfs("mv", model, key, "first")
    assert modelfs("ls", model, "first").stdout == "first/bias\nfirst/kernel\n"


def test_a_keras_weight_is_found_without_its_output_number(modelfs):
    listed = modelfs("ls", fixture("net.h5"), "model_weights/conv/conv/bias")
    assert listed.stdout == "conv/bias\n"


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (("ls", "model.lay"), 2, "there is no tensor or folder 'model.lay'"),
        (("cat", "model/layers/1/*/*"), 2, "matches 2 paths (model/layers/1/mlp/bias, model/"),
        (("mv", "**/weight", "x"), 1, "matches 5 paths"),
        (("mv", "model.layers.0", "model.layers.1"), 1, "model/layers/1 exists"),
        (("rm", "weight", "*.bias"), 1, "though it matches the key model.layers.1.mlp.bias"),
        (("rm", "."), 1, "there is no tensor or folder '.'"),
        (("rm", ".sh*"), 1, "there is no tensor or folder '.sh*'"),
    ],
)
def test_a_name_that_fits_nothing_or_too_much_is_refused(
    modelfs, model, arguments, status, message
):
    assert message in modelfs(arguments[0], model, *arguments[1:], status=status).stderr
    assert keys_of(model) == KEYS


def test_each_expression_that_matches_nothing_says_so(modelfs, model):
    done = modelfs("rename", model, "s/bias/b/", "s/absent/x/", r"s/model\.norm/n/")
    assert done.stdout == "model/layers/1/mlp/bias -> model/layers/1/mlp/b\n"
    assert done.stderr.splitlines() == [
        "modelfs: warning: s/absent/x/ matches no path",
        r"modelfs: warning: s/model\.norm/n/ matches no path; it matches the key model.norm.weight,"
        " but expressions apply to paths, such as model/norm/weight",
    ]
