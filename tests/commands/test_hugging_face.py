"""The config.json beside a model: shown, written, compared and checked against the tensors."""

import json
import shutil

import numpy as np
import pytest

from support import safetensors_files as files
from support.models import fixture
from support.tree import snapshot

EMBEDDING = np.arange(8, dtype="float32").reshape(4, 2)
CAUSAL = {"architectures": ["LlamaForCausalLM"]}
UNTIED = {**CAUSAL, "tie_word_embeddings": False}


def layers(stack, numbers):
    return {f"{stack}.{number}.w": EMBEDDING for number in numbers}


def write_folder(folder, config, arrays):
    arrays = {"model.embed_tokens.weight": EMBEDDING, **arrays}
    files.write(folder / "model.safetensors", arrays)
    (folder / "config.json").write_text(json.dumps(config))
    return folder


THREE = {"num_hidden_layers": 3}
CASES = [
    (THREE, layers("model.layers", [0, 1, 2]), None),
    (THREE, layers("model.layers", [0, 2]), "model/layers has no layer 1,"),
    (THREE, layers("bert.encoder.layer", [1, 2, 3]), "bert/encoder/layer has no layer 0,"),
    (THREE, layers("transformer.h", range(4)), "transformer/h has 4 layers"),
    ({"num_hidden_layers": 2**62}, layers("h", [0]), "no layer 1, 2, 3, 4, 5, 6, 7, 8 or others"),
    (THREE, layers("model.layers", [0]) | layers("visual.blocks", range(3)), "no layer 1, 2,"),
    (THREE, layers("encoder.layers", [0]) | layers("decoder.layers", [0]), None),
    (THREE, layers("albert_layer_groups", [0]), None),
    ({**THREE, "num_nextn_predict_layers": 1}, layers("model.layers", range(4)), None),
    ({**THREE, "is_encoder_decoder": True}, layers("decoder.layers", [0]), None),
    (UNTIED, layers("model.layers", [0]), "there is no lm_head"),
    ({"tie_word_embeddings": False}, {}, "there is no lm_head"),
    (UNTIED, {"lm_head.weight": EMBEDDING + 1}, None),
    (UNTIED, {"output_projection.weight": EMBEDDING}, None),
    ({**UNTIED, "architectures": ["LlamaModel"]}, {}, None),
    (CAUSAL, {}, None),
    (CAUSAL, {"lm_head.weight": EMBEDDING + 1}, None),
    ({"tie_word_embeddings": True}, {"lm_head.weight": EMBEDDING}, None),
    ({"tie_word_embeddings": True}, {"lm_head.weight": EMBEDDING + 1}, "lm_head/weight differs"),
]


@pytest.mark.parametrize(("config", "arrays", "problem"), CASES)
def test_check_reports_only_what_is_certain(config, arrays, problem, modelfs, tmp_path):
    write_folder(tmp_path, config, arrays)
    for layout in "names", "stored":
        report = modelfs("check", tmp_path, f"-olayout={layout}", status=1 if problem else 0).stdout
        if problem:
            assert report.startswith("config\t")
            assert problem.replace(".", "/") in report.replace(".", "/")


@pytest.mark.parametrize("name", ["pytorch_model.bin", "tf_model.h5"])
def test_other_formats_have_the_config_too(name, modelfs, mount, tmp_path):
    modelfs("convert", fixture("llama_tuned"), "--dtype=float32", tmp_path / name)
    shutil.copy(fixture("llama_tuned") / "config.json", tmp_path)
    assert "has no layer 1" in modelfs("check", tmp_path, status=1).stdout
    weights = (tmp_path / name).stat()
    with mount(tmp_path, "edit") as mnt:
        (mnt / ".modelfs/meta/config.json").write_text('{"a":1}')
    assert (tmp_path / "config.json").read_text() == '{\n  "a": 1\n}\n'
    assert (tmp_path / name).stat().st_ino == weights.st_ino


def test_a_command_warns_of_what_it_causes(copy_model, modelfs):
    model = copy_model("llama_base")
    assert "has no layer 2" in modelfs("rm", "-n", model, "model.layers.2").stderr
    assert "has 4 layers" in modelfs("cp", model, "model.layers.2", model, "model.layers.3").stderr
    assert modelfs("rename", model, "s,^model/norm,model/last,").stderr == ""


def test_a_mount_warns_of_what_it_causes_and_saves_the_config(copy_model, mount, run, modelfs):
    model = copy_model("llama_base")
    original = (model / "config.json").read_text()
    with mount(model, "edit") as mnt:
        config = mnt / ".modelfs/meta/config.json"
        run("rm", "-r", mnt / "model/layers/2")
        assert mnt.log().count("warning") == 1
        assert "num_hidden_layers 3, but model/layers has no layer 2" in mnt.log()
        run("sed", "-i", "/num_hidden_layers/s/3/2/", config)
        assert mnt.log().count("warning") == 1
        with pytest.raises(PermissionError):
            config.write_text("[]")
        assert (model / "config.json").read_text() == original
    assert (model / "config.json").read_text() == original.replace('layers": 3', 'layers": 2')
    modelfs("check", model)
    with mount(model, "edit") as mnt:
        run("sed", "-i", "/tie_word/s/true/false/", mnt / ".modelfs/meta/config.json")
        assert "there is no lm_head" in mnt.log()


def test_restoring_a_layer_earns_no_warning(copy_model, mount, run):
    a, b = mount(fixture("llama_base"), "ro"), mount(copy_model("llama_tuned"), "edit")
    run("cp", "-rn", a / "model", b)
    assert b.report("pending").count("add\t") == 9
    assert "warning" not in b.log()


def test_the_user_may_edit_the_config_beside_a_mount(copy_model, mount, run, modelfs):
    model = copy_model("llama_float32")
    mnt = mount(model, "edit")
    (model / "config.json").write_text('{"by": "hand"}')
    run("sh", "-c", "mv model/norm model/last && sync .", cwd=mnt)
    assert json.loads(mnt.report("meta/config.json")) == {"by": "hand"}
    (mnt / ".modelfs/meta/config.json").write_text('{"by": "mount"}')
    (model / "config.json").write_text('{"by": "hand again"}')
    before = snapshot(model)
    run("sync", mnt, status=1)
    assert "config.json was changed by another program" in mnt.log()
    modelfs("umount", "--discard", mnt)
    assert snapshot(model) == before


def test_diff_counts_the_config_if_both_have_one(copy_model, modelfs, tmp_path):
    a, b = copy_model("llama_float32"), copy_model("llama_float32")
    modelfs("diff", a, shutil.copy(a / "model.safetensors", tmp_path))
    config = json.loads((a / "config.json").read_text())
    config |= {"transformers_version": "0", "_name_or_path": "x"}
    (b / "config.json").write_text(json.dumps(config), encoding="utf-8-sig")
    modelfs("diff", a, b)
    (b / "config.json").write_text(json.dumps({**config, "vocab_size": 1}))
    assert ".vocab_size" in modelfs("diff", a, b, status=1).stdout
    (b / "config.json").write_text("{")
    assert "config.json: invalid JSON" in modelfs("check", b, status=1).stdout
