"""diff on models that the frameworks have just saved, and pictures as Pillow reads them."""

import json

import numpy as np
import pytest

from support import safetensors_files as files


def test_a_vocabulary_in_a_graph_counts(tf219, modelfs, tmp_path):
    a, again, b = (tmp_path / name for name in ("a", "again", "b"))
    for path, words in {a: "rgb", again: "rgb", b: "bgr"}.items():
        tf219("comparing.save_lookup", path, list(words))
    assert modelfs("cat", a, ".modelfs/meta/vocabularies").stdout == "1\tr\t1\n1\tg\t2\n1\tb\t3\n"
    assert "no differences" in modelfs("diff", a, again).stdout
    assert "config   meta/vocabularies" in modelfs("diff", a, b, status=1).stdout
    modelfs("diff", "--no-config", a, b)


def test_it_is_found_in_a_model_that_was_loaded_and_saved_again(tf219, modelfs, tmp_path):
    tf219("comparing.save_lookup", tmp_path / "m", ["x", "y"], twice=True)
    assert (
        modelfs("cat", tmp_path / "m", ".modelfs/meta/vocabularies").stdout == "1\tx\t1\n1\ty\t2\n"
    )


def test_it_counts_in_tensorflow_1_too(tf114, modelfs, tmp_path):
    a, again, b = (tmp_path / name for name in ("a", "again", "b"))
    for path, words in {a: "rgb", again: "rgb", b: "bgr"}.items():
        tf114("comparing.save_tf1_lookup", path, list(words))
    modelfs("diff", a, again)
    assert "config   meta/vocabularies" in modelfs("diff", a, b, status=1).stdout


def test_automatic_names_do_not_hide_a_change(tf219, modelfs, tmp_path):
    models = tmp_path / "a.weights.h5", tmp_path / "b.weights.h5"
    tf219("comparing.save_subclass_twice", *models)
    summary = json.loads(modelfs("diff", "--json", *models, status=1).stdout)["summary"]
    assert {kind: count for kind, count in summary.items() if count} == {"changed": 1, "renamed": 3}


@pytest.mark.parametrize("names", [("a.h5", "b.h5"), ("a", "b.keras"), ("a.h5", "b")], ids=str)
def test_one_keras_network_pairs_up_by_layer(tf219, modelfs, tmp_path, names):
    models = [tmp_path / name for name in names]
    tf219("comparing.save_ensemble", models)
    done = modelfs("diff", "--no-config", *models, status=1)
    assert done.stdout.endswith("4 tensors: 4 changed, 0 equal\n")
    assert "as the same Keras weight" in done.stderr


@pytest.fixture
def draw(torch, mount, modelfs, tmp_path):
    """The picture of an array, as [row, column, channel]."""

    def make(array):
        model = files.write(tmp_path / "m.safetensors", {"w": array})
        with mount(model) as mnt:
            path = mnt / ".modelfs/png/w.png"
            content = modelfs("cat", "--png", model, "w", text=False).stdout
            assert (path.stat().st_size, path.read_bytes()) == (len(content), content)
            width, height, pixels = torch("comparing.picture", path)
        assert max(width, height) <= 512
        return np.frombuffer(bytes.fromhex(pixels), "u1").reshape(height, width, 3).astype(int)

    return make


def test_each_sign_has_its_hue(draw):
    picture = draw(np.array([[1, -1], [0, np.inf]], "f4"))
    (red, blue), (white, green) = picture[:: len(picture) - 1, :: len(picture) - 1]
    assert [colour.argmax() for colour in (red, green, blue)] == [0, 1, 2]
    assert white.tolist() == [255] * 3


def test_shrinking_hides_no_nan_outlier_or_dead_row(draw):
    array = np.random.default_rng(0).normal(size=(2048, 2048)).astype("f4")
    array[401, 801], array[1201, 41], array[1601] = np.nan, 100, 0
    picture = draw(array)
    assert np.argwhere((picture == [0, 255, 0]).all(axis=2)).tolist() == [[100, 200]]
    brightness = picture.sum(axis=2)
    assert divmod(brightness.argmin(), 512) == (300, 10)
    by_row = brightness.mean(axis=1)
    assert by_row[400] > np.delete(by_row, 400).max() + 100


@pytest.mark.parametrize("shape", [(), (5000,), (3, 3, 16, 32)], ids=str)
def test_any_shape_can_be_seen(draw, shape):
    assert min(draw(np.ones(shape, "i2")).shape[:2]) >= 16
