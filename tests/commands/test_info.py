"""modelfs info, for every format."""

import json
import math

import numpy as np
import pytest

from contract.formats import FORMATS
from support import safetensors_files as files
from support.models import fixture


@pytest.fixture
def info(modelfs):
    return lambda *args, **options: json.loads(modelfs("info", "--json", *args, **options).stdout)


@pytest.mark.parametrize("row", FORMATS, ids=str)
def test_it_fits_a_screen_and_agrees_with_the_tree(modelfs, mount, info, row):
    model = fixture(row.sample)
    mnt, text, facts = mount(model, "ro"), modelfs("info", model).stdout, info(model)
    assert text == mnt.report("info")
    assert len(text.splitlines()) < 24
    assert max(map(len, text.splitlines())) <= 80
    assert facts["format"] in text
    tensors = mnt.tensors()
    distinct = {(mnt / path).stat().st_ino: tensor for path, tensor in tensors.items()}.values()
    assert facts["tensors"] == len(tensors)
    assert facts["parameters"] == sum(math.prod(json.loads(t["shape"])) for t in distinct)
    assert facts["bytes"] == sum(int(t["bytes"]) for t in distinct if t["dtype"] != "string")
    for table in ("roles", "dtypes"):
        assert sum(part["bytes"] for part in facts[table]) == facts["bytes"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("net.h5", {"writer": "Keras 2.19.0", "name": "net"}),
        ("tf215_func.keras", {"writer": "Keras 2.15.0"}),
        ("tf215_dup_nested", {"writer": "TensorFlow 2.15.0", "collisions": 2}),
        ("tf114_ckpt_adam", {"writer": "TensorFlow 1.14.0"}),
        ("llama_base", {"model_type": "LlamaForCausalLM"}),
        ("llama_q4_k_m.gguf", {"name": "tiny llama", "model_type": "llama"}),
        ("torch_script.onnx", {"writer": "pytorch 2.10.0"}),
        ("int8.tflite", {"inputs": [{"name": "image", "dtype": "int8", "shape": "[?,6,6,1]"}]}),
    ],
)
def test_it_tells_what_the_model_records(info, name, expected):
    facts = info(fixture(name))
    assert {key: facts[key] for key in expected} == expected


def test_names_stay_text(modelfs, info, tmp_path):
    model = files.write(tmp_path / "m\x1b[2J", {"a\x1b[2J" * 50 + ".w": np.ones(2, "f4")})
    text = modelfs("info", model).stdout
    assert "\x1b" not in text
    assert max(map(len, text.splitlines())) <= 80
    assert info(model)["tensors"] == 1


def test_a_folder_gives_each_model_and_goes_on_past_a_bad_one(modelfs, info, tmp_path):
    for name in ("a10", "a9"):
        files.write(tmp_path / f"{name}.safetensors", {"head.w": np.ones(2, "f4")})
    (tmp_path / "a1.safetensors").touch()
    models = info(tmp_path, status=2)
    assert [model["model"] for model in models] == ["a9.safetensors", "a10.safetensors"]
    assert models[0]["folders"][0]["name"] == "a9.safetensors/head"
    assert modelfs("info", tmp_path, status=2).stdout.startswith("model       a9.safetensors\n")
