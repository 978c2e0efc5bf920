"""Both versions of Keras judge `check --for keras3`, and the repair of Windows paths."""

import json

import numpy as np
import pytest

from support.archives import with_windows_paths
from support.judge import JudgeError
from support.models import fixture
from support.settings import LONG

# What a model needs. Any other outcome is a word of the defect that is left.
NOTHING, IN_PLACE, COPY = "nothing", "a repair in place", "a repair on a copy"

SAMPLES = {
    NOTHING: "tf215_odd_json.h5 tf215_seq.h5 tf215_seq_b.h5 tf24_seq.h5 tfk219_seq.h5",
    IN_PLACE: "keras224_seq.h5 tf114_seq.h5 tf114_slash.h5 tf215_slash.h5",
    COPY: """keras224_func.h5 tf114_func.h5 tf24_func.h5 tf215_func.h5 tfk219_func.h5
        tf215_func.keras tf114_rnn.h5 tf24_rnn.h5 tf215_rnn.h5 tfk219_rnn.h5
        tf215_failed_optimizer.h5""",
    "TFOpLambda": "tf24_ops.h5 tf215_ops.h5 tfk219_ops.h5",
    "feature columns": "tf24_features.h5 tf215_features.h5",
    "Keras 1": "keras122_func.h5 keras122_seq.h5",
    "before Keras 2.14": "keras213_func.keras",
}
# Cases of judges/keras_upgrade.py, for each environment that writes them.
CASES = {
    "tf219": {
        IN_PLACE: "depthwise.h5 softmax_axes.h5 attention.h5 slashes.h5 objects.keras",
        COPY: "called_twice.h5 multi_head.keras wrapped_model.h5",
        "a constant": "constant.h5",
        "time_major=true": "time_major.h5",
        "finalize_state": "nested_normalization.h5",
    }
}
APPLICATIONS = {"MobileNetV2": 32}
if LONG:
    CASES["tf215"] = {
        NOTHING: """activation_layer.h5 activations.h5 batch_norm.h5 einsum.h5 embedding.h5
            functions.h5 group_norm.h5 initializers.h5 lookup.h5 merges.h5 pooling.h5
            preprocessing.h5 renorm.h5 swish.h5""",
        IN_PLACE: """batch_norm-sequential.keras cells.h5 classifier.h5 classifier.keras
            conv_lstm.h5 convolutions_1d.h5 convolutions_3d.h5 divergence.h5 dropouts.h5
            embedding-sequential.keras encodings.h5 layer_norm.h5 lstm_cell.h5 normalization.h5
            old_names.h5 policy.h5 recurrent.h5 schedule.h5 schedule.keras short_names.h5
            slashes-sequential.keras transposed.h5 wrappers.h5""",
        COPY: """both_ways.h5 both_ways.keras called_twice.keras causal.h5 cells.keras
            dictionary.h5 frozen.h5 frozen_sequential.h5 hard_sigmoids.h5 hard_sigmoids.keras
            initial_state.keras legacy_optimizer.keras lookup.keras nested_normalization.keras
            nested_sequential.h5 nested_slashes.h5 nested_slashes.keras not_training.h5
            partly_frozen.h5 preprocessing.keras thawed.keras wrapped_model.keras""",
        "Lambda": "lambda.h5",
        "dropped this class": "locally_connected.h5",
        "ReLU(threshold": "thresholded.h5",
        "RandomCrop": "random_crop.h5",
        "own_loss": "own_loss.h5 own_loss.keras",
        "several models share": "shared.keras",
        "frozen model": "thawed.h5",
        "no '/'": "wrappers.keras",
    }
    CASES["tf24"] = {IN_PLACE: "activation_layer.h5 attention.h5 cells.h5 policy.h5 schedule.h5"}
    CASES["tf114"] = {
        IN_PLACE: "embedding-sequential.h5 initializers.h5 short_names.h5 wrappers.h5",
        COPY: "both_ways.h5 called_twice.h5 frozen.h5",
        "shape of the input": "depthwise-sequential.h5",
    }
    # The other families have Lambda layers, custom layers or TensorFlow operations.
    FAMILIES = """DenseNet121 EfficientNetB0 EfficientNetV2B0 MobileNet NASNetMobile ResNet50
        ResNet50V2 ResNetRS50 VGG16"""
    APPLICATIONS |= dict.fromkeys(FAMILIES.split(), 32) | {"Xception": 71, "InceptionV3": 75}


def listed(table):
    return [(name, outcome) for outcome, names in table.items() for name in names.split()]


def defects(done):
    return [line for line in done.stdout.splitlines() if line.startswith("defect\t")]


def agree(outputs, expected):
    scale = np.abs(expected).max()
    assert scale > 0
    return len(outputs) == len(expected) and np.allclose(outputs, expected, 0, 1e-3 * scale)


@pytest.fixture
def upgrade(modelfs, tf219):
    """Takes a model as far as it goes, and asserts what that needed."""

    def check(*words):
        done = modelfs("check", "--for", "keras3", *words, status=None)
        assert (done.returncode in (0, 1), done.stderr) == (True, "")
        return defects(done)

    def predict(package, path, **options):
        return tf219("keras_upgrade.predict", package, path, **options)

    def run(model, outcome):
        copy = model.with_name(f"copy{model.suffix}")
        if outcome not in (NOTHING, IN_PLACE, COPY):
            left = check("--fix", "-o", f"output={copy}", model)
            assert left and all(outcome in line and "--fix" not in line for line in left)
            return
        expected = predict("tf_keras", model, compile=False)
        assert bool(check(model)) == (outcome != NOTHING)
        original = model.read_bytes()
        left = check("--fix", model)
        assert bool(left) == (outcome == COPY) and all("-o output=" in line for line in left)
        if model.read_bytes() != original:
            assert predict("tf_keras", model) == expected
        assert check("--fix", "-o", f"output={copy}", model) == []
        assert agree(predict("keras", copy), expected)

    return run


@pytest.mark.parametrize(("name", "outcome"), listed(SAMPLES))
def test_a_sample(upgrade, copy_model, name, outcome):
    upgrade(copy_model(name), outcome)


@pytest.mark.parametrize(
    ("writer", "name", "outcome"), [(w, *case) for w in CASES for case in listed(CASES[w])]
)
def test_a_case(upgrade, judge, tmp_path, writer, name, outcome):
    judge(writer)("keras_upgrade.write", "tf_keras" if writer == "tf219" else "tf", tmp_path, name)
    upgrade(tmp_path / name, outcome)


@pytest.mark.parametrize("name", APPLICATIONS)
def test_an_application(modelfs, tf219, tmp_path, name):
    model = tmp_path / "model.h5"
    expected = tf219("keras_upgrade.write_application", name, model, APPLICATIONS[name])
    if defects(modelfs("check", "--for", "keras3", model, status=None)):
        with pytest.raises(JudgeError, match="Unrecognized keyword|cannot contain character"):
            tf219("keras_upgrade.predict", "keras", model)
    modelfs("check", "--for", "keras3", "--fix", model)
    assert agree(tf219("keras_upgrade.predict", "keras", model), expected)
    model.unlink()


def test_the_learning_rate_is_carried_over(modelfs, tf219, copy_model, mount):
    model = copy_model("keras224_seq.h5")
    with mount(model, "edit") as mnt:
        settings = mnt / ".modelfs/meta/training_config.json"
        settings.write_text(settings.read_text().replace("0.0010000000474974513", "0.25"))
    with pytest.raises(JudgeError, match="not recognized.*'lr'"):
        tf219("keras_upgrade.learning_rate", "keras", model)
    modelfs("check", "--for", "keras3", "--fix", model)
    assert tf219("keras_upgrade.learning_rate", "keras", model) == 0.25


def test_a_short_loss_name_in_a_file_of_keras_3(modelfs, tf219, copy_model, mount):
    model = copy_model("k3_seq.h5")
    expected = tf219("keras_upgrade.predict", "keras", model)
    with mount(model, "edit") as mnt:
        settings = mnt / ".modelfs/meta/training_config.json"
        settings.write_text(json.dumps(json.loads(settings.read_text()) | {"loss": "mse"}))
    with pytest.raises(JudgeError, match=r"Could not deserialize 'keras\.metrics\.mse'"):
        tf219("keras_upgrade.predict", "keras", model)
    modelfs("check", "--for", "keras3", "--fix", model)
    assert tf219("keras_upgrade.predict", "keras", model) == expected


def test_the_old_hard_sigmoid_survives_a_save_by_keras_3(modelfs, tf219, tmp_path):
    old, new = fixture("tf114_rnn.h5"), tmp_path / "new.h5"
    modelfs("check", "--for", "keras3", "--fix", "-o", f"output={new}", old)
    outputs = tf219("keras_upgrade.predict_after_saving", new, tmp_path / "saved.keras")
    assert agree(outputs, tf219("keras_upgrade.predict", "tf_keras", old, compile=False))


def test_windows_paths_are_repaired(modelfs, tf219, tmp_path):
    original = fixture("tf215_func.keras")
    model = with_windows_paths(tmp_path / "windows.keras", original)
    with pytest.raises(JudgeError, match="variables, but received 0"):
        tf219("keras_upgrade.predict", "tf_keras", model)
    assert "backslashes" in defects(modelfs("check", model, status=1))[0]
    assert defects(modelfs("check", "--fix", model, status=None)) == []
    outputs = [tf219("keras_upgrade.predict", "tf_keras", path) for path in (model, original)]
    assert outputs[0] == outputs[1]
