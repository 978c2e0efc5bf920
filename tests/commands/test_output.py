"""What output= copies, and under which name."""

import os

import pytest


@pytest.mark.parametrize(
    ("name", "new", "warns"),
    [
        ("net.keras", "m.safetensors", True),
        ("net.safetensors", "M.H5", True),
        ("net.h5", "m.keras", True),
        ("net.h5", "m.hdf5", False),
        ("net.h5", "v1.keras.bak", False),
        ("net.keras", "m", False),
    ],
)
def test_another_formats_suffix_earns_a_warning(modelfs, copy_model, tmp_path, name, new, warns):
    done = modelfs("mv", copy_model(name), "head", "top", "-o", f"output={tmp_path / new}")
    assert ("modelfs convert" in done.stderr) == warns
    assert "top/bias" in modelfs("ls", tmp_path / new).stdout


@pytest.mark.parametrize(
    ("name", "old", "by_folder"),
    [
        ("k3_sharded.weights.json", "dense", True),
        ("k3_sharded.weights.json", "dense", False),
        ("net.h5", "head", True),
    ],
)
def test_a_preset_keeps_its_config_and_tokenizer(
    modelfs, copy_model, tmp_path, name, old, by_folder
):
    model = copy_model(name)
    folder, copy = model.parent, tmp_path / "new"
    (folder / "config.json").write_text('{"class_name": "BertBackbone"}')
    (folder / "assets/tokenizer").mkdir(parents=True)
    (folder / "assets/tokenizer/vocabulary.txt").write_text("words")
    modelfs("mv", folder if by_folder else model, old, "first", "-o", f"output={copy}")
    assert sorted(os.listdir(copy)) == sorted(os.listdir(folder))
    assert (copy / "assets/tokenizer/vocabulary.txt").read_text() == "words"
    assert "first/" in modelfs("ls", copy).stdout


def test_a_link_to_the_folder_itself_stays_a_link(modelfs, copy_model, tmp_path):
    model = copy_model("net_savedmodel")
    (model / "latest").symlink_to(".")
    modelfs("mv", model, "head", "top", "-o", f"output={tmp_path / 'new'}")
    assert os.readlink(tmp_path / "new/latest") == "."
