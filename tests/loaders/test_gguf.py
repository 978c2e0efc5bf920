"""llama.cpp judges what modelfs makes of GGUF."""

import json
import random
import shutil

import numpy as np
import pytest

from support import gguf_files
from support.gguf_files import BLOCK_TYPES, I32, U16, U32, Encoder, Tensor
from support.judge import JudgeError
from support.models import fixture

TEMPLATE = "{% for m in messages %}é {{ m['content'] }}\n{% endfor %}\n"


@pytest.fixture
def llama(torch):
    return lambda function, *arguments: torch(f"gguf_models.{function}", *arguments)


@pytest.mark.parametrize("dtype", BLOCK_TYPES)
def test_any_block_decodes_as_in_ggml(llama, modelfs, tmp_path, dtype):
    code, elements, size = BLOCK_TYPES[dtype]
    count = 40_960  # more than one read
    blocks = random.Random(dtype).randbytes(count // elements * size)
    model = gguf_files.write(tmp_path / "m.gguf", [Tensor("w", blocks, (count,), code)])
    ours = np.frombuffer(modelfs("cat", "--npy", model, "w", text=False).stdout[-4 * count :], "f4")
    theirs = np.frombuffer(bytes.fromhex(llama("dequantise", dtype, blocks.hex(), count)), "f4")
    assert np.array_equal(np.isnan(ours), np.isnan(theirs))
    assert ours[~np.isnan(ours)].tobytes() == theirs[~np.isnan(ours)].tobytes()


@pytest.mark.parametrize("name", ["llama.gguf", "llama_q4_k_m.gguf", "llama_split"])
def test_a_model_prints_the_same_after_its_metadata_is_edited(
    llama, copy_model, mount, run, tmp_path, name
):
    model = copy_model(name)
    text, expected = llama("generate", model), llama("metadata", model)
    (tmp_path / "fixed.jinja").write_text(TEMPLATE)
    with mount(model, "edit") as mnt:
        meta = mnt / ".modelfs/meta"
        run("cp", tmp_path / "fixed.jinja", meta / "chat_template")
        run("sed", "-i", r's/\(context_length": \)256/\1512/', meta / "metadata.json")
        run("sed", "-i", 's/"tiny llama"/"a longer name than before"/', meta / "metadata.json")
    expected[0] |= {
        "tokenizer.chat_template": ["STRING", TEMPLATE],
        "llama.context_length": ["UINT32", 512],
        "general.name": ["STRING", "a longer name than before"],
    }
    assert llama("metadata", model) == expected
    assert llama("generate", model) == text
    assert "the cat " in text


def test_new_keys_get_the_types_that_llama_cpp_expects(llama, copy_model, mount):
    model = copy_model("llama.gguf")
    new = {
        "llama.vocab_size": ["UINT32", 280],
        "llama.rope.freq_base": ["FLOAT32", 10000.0],
        "tokenizer.ggml.add_bos_token": ["BOOL", True],
        "x.negative": ["INT32", -1],
        "x.words": ["ARRAY STRING", ["a", "é"]],
        "x.signed": ["ARRAY INT32", [1, -1]],
        "x.mixed": ["ARRAY FLOAT32", [-1, 0.5]],
    }
    expected = llama("metadata", model)[0] | new
    with mount(model, "edit") as mnt:
        path = mnt / ".modelfs/meta/metadata.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | {k: new[k][1] for k in new}))
    assert llama("metadata", model) == [expected]
    assert llama("generate", model) == llama("generate", fixture("llama.gguf"))


@pytest.mark.parametrize("name", ["llama_q4_k_m.gguf", "llama_split"])
def test_a_rename_warns_and_can_be_undone(llama, copy_model, modelfs, name):
    model = copy_model(name)
    assert "fixed names" in modelfs("mv", model, "blk", "a_much_longer_name").stderr
    with pytest.raises(JudgeError, match=r"missing tensor 'blk\.0"):
        llama("generate", model)
    modelfs("mv", model, "a_much_longer_name", "blk")
    assert llama("generate", model) == llama("generate", fixture(name))


def test_mv_mends_a_misnamed_tensor(llama, copy_model, mount, run):
    model = copy_model("misnamed.gguf")
    with pytest.raises(JudgeError, match=r"missing tensor 'blk\.1\.ffn_norm\.weight'"):
        llama("generate", model)
    with mount(model) as mnt:
        run("mv", mnt / "blk/1/mlp_norm", mnt / "blk/1/ffn_norm")
    assert llama("generate", model) == llama("generate", fixture("llama.gguf"))


@pytest.mark.parametrize("name", ["llama.gguf", "llama_split"])
def test_a_block_can_go_and_a_bias_can_come(llama, copy_model, mount, run, name):
    model = copy_model(name)
    with mount(model, "edit") as mnt:
        shutil.rmtree(mnt / "blk/1")
        run("sed", "-i", r's/\(block_count": \)2/\11/', mnt / ".modelfs/meta/metadata.json")
    shorter = llama("generate", model)
    assert shorter != llama("generate", fixture(name))
    with mount(model, "edit") as mnt:
        np.save(mnt / ".modelfs/npy/blk/0/attn_v/bias.npy", np.full(16, 9, "f4"))
    assert llama("generate", model) != shorter
    for part in llama("metadata", model) if model.is_dir() else []:
        assert part["split.tensors.count"] == ["INT32", 13]


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        (("split.tensors.count", I32, 21), ("split.tensors.count", I32, 20), "corrupted model"),
        (("split.tensors.count", I32, 21), ("split.tensors.count", U32, 21), "wrong type"),
        (("split.count", U16, 3), ("split.count", 3, b"\3\0"), "wrong type"),
    ],
)
def test_check_mends_the_keys_of_a_split_model(llama, copy_model, modelfs, old, new, complaint):
    model = copy_model("llama_split")
    first = model / "split-00001-of-00003.gguf"
    sound = first.read_bytes()
    first.write_bytes(sound.replace(Encoder().pair(*old), Encoder().pair(*new)))
    with pytest.raises(JudgeError, match=complaint):
        llama("generate", model)
    assert "check --fix" in modelfs("check", model, status=1).stdout
    modelfs("check", "--fix", model)
    assert first.read_bytes() == sound


def test_check_closes_a_gap_that_ggml_refuses(llama, modelfs, tmp_path):
    tensors = [Tensor("a"), Tensor("b", bytes(range(1, 33)), gap=64)]
    model = gguf_files.write(tmp_path / "m.gguf", tensors)
    expected = llama("hashes", model)
    with pytest.raises(JudgeError, match="offset"):
        llama("ggml_hashes", model)
    assert "end to end" in modelfs("check", model, status=1).stdout
    assert "check --fix" in modelfs("mv", model, "a", "c", status=1).stderr
    modelfs("check", "--fix", model)
    assert llama("ggml_hashes", model) == expected
