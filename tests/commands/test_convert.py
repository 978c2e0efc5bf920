"""`modelfs cp` and `modelfs convert`. loaders/test_copying.py has the frameworks judge them."""

import json
import os
import shutil

import h5py
import numpy as np
import pytest

from support import gguf_files
from support import safetensors_files as files
from support.models import fixture, flip_bit
from support.tree import snapshot

CUBE = np.arange(24, dtype="float32").reshape(2, 3, 4)


@pytest.fixture
def model(tmp_path):
    arrays = {
        "a.cube": CUBE,
        "a.count": np.arange(3),
        "b.kernel": CUBE[0],
        "b.big": np.float32([7e4]),
    }
    (tmp_path / "in").mkdir()
    return files.write(tmp_path / "in/m.safetensors", arrays)


def shapes(modelfs, model):
    return modelfs("cat", model, ".shapes").stdout


def test_shaping_gives_what_numpy_gives(model, modelfs, tmp_path):
    new = tmp_path / "new.H5"
    options = ["--from", "a", "--dtype", "FP16", "--transpose", "**=1,0"]
    options += ["--transpose", "a/cube=2,0,1", "--transpose", "cube=0,2,1"]
    options += ["--rename", "s/cube/x/", "--rename", "s,^x$,y/z,"]
    preview = modelfs("convert", "-n", *options, model, new)
    assert preview.stdout == "y/z\tfloat16\t[4,2,3]\ncount\tint64\t[3]\n"
    assert preview.stderr.count("matches no tensor of rank") == 2
    assert not new.exists()
    modelfs("convert", *options, model, new)
    with h5py.File(new) as file:
        assert file["y/z"][()].tobytes() == CUBE.transpose(2, 0, 1).astype("f2").tobytes()
        assert file["count"][()].tolist() == [0, 1, 2]


def test_hdf5_takes_scalars_booleans_and_empty_tensors(modelfs, tmp_path):
    source, new = fixture("dtypes.safetensors"), tmp_path / "new.h5"
    modelfs("convert", "--dtype", "float32", "--rename", "s,^w@/,s,", source, new)
    with h5py.File(new) as file:
        assert (file["scalar"].shape, file["empty"].size) == ((), 0)
        assert "bool" in {item.dtype.name for item in file.values() if hasattr(item, "dtype")}


def test_quantised_blocks_become_the_floats_of_their_view(modelfs, tmp_path):
    blocks = np.random.default_rng(0).integers(60, size=(6, 34), dtype="u1")
    source = tmp_path / "q.gguf"
    tensor = gguf_files.Tensor("w", blocks.tobytes(), (3, 64), gguf_files.BLOCK_TYPES["q8_0"][0])
    gguf_files.write(source, [tensor], [gguf_files.ARCHITECTURE])
    new = tmp_path / "new.npz"
    assert "add --dtype" in modelfs("convert", "--transpose=w=1,0", source, new, status=1).stderr
    modelfs("convert", "--dtype", "float32", "--transpose=w=1,0", source, new)
    wanted = blocks[:, :2].copy().view("f2").astype("f4") * blocks[:, 2:].view("i1")
    with np.load(new) as archive:
        assert archive["w"].tolist() == wanted.reshape(3, 64).T.tolist()


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("--dtype float16 n.safetensors", 1, "b/big: float16 cannot hold its value 70000"),
        ("--rename s/big/kernel/ n.pt", 1, "b/kernel and b/big would both have the key b.kernel"),
        ("--rename s,/big,, n.h5", 1, "b would be both the tensor b/big and a group for b/kernel"),
        ("--dtype bfloat16 n.h5", 1, "a/cube: hdf5 cannot hold bfloat16; cast it"),
        ("--rename s,b/big,__metadata__, n/", 1, "b/big: safetensors reserves this key"),
        ("--rename s,b/big,, n/", 1, "b/big: a name is missing"),
        ("--from c n/", 1, "there is no tensor or folder 'c'"),
        ("--from * n/", 1, "matches 2 paths"),
        ("in/", 2, "in/ already exists"),
        ("-n in/m.safetensors", 2, "already exists"),
        ("absent/n.pt", 2, "cannot write in absent: No such file"),
        ("n.onnx", 2, "names no format that convert writes"),
        ("--to gguf n", 2, "cannot write gguf; --to takes safetensors"),
        ("--to npz n/", 2, "npz is written as one file"),
        ("--max-shard-size 1G n.safetensors", 2, "shards need a folder"),
        ("--max-shard-size 5X n/", 2, "expected a size such as 5G"),
        ("--dtype int8 n/", 2, "cannot cast to int8; --dtype takes float64, float32"),
        ("--transpose a=1,1 n/", 2, "expected GLOB=AXES"),
        ("--transpose a=1,2 n/", 2, "expected GLOB=AXES"),
    ],
)
def test_convert_names_what_it_refuses(words, status, cause, model, modelfs, tmp_path):
    before = snapshot(tmp_path)
    assert cause in modelfs("convert", model, *words.split(), status=status, cwd=tmp_path).stderr
    assert snapshot(tmp_path) == before
    assert os.listdir(tmp_path) == ["in"]


def test_an_incomplete_or_damaged_model_is_not_converted(copy_model, modelfs, tmp_path):
    sharded, new = copy_model("sharded"), tmp_path / "new.safetensors"
    (sharded / "model-00002-of-00002.safetensors").unlink()
    assert "00002.safetensors is missing" in modelfs("convert", sharded, new, status=1).stderr
    modelfs("convert", "-n", "--from", "_orig_mod/model/layers/0", sharded, new)

    failed = fixture("tf215_failed_optimizer.h5")
    assert "is missing" in modelfs("convert", "-n", failed, new, status=1).stderr
    modelfs("convert", "-n", "-o", "weights_only", failed, new)

    checkpoint = copy_model("tf215_ckpt_keras")
    (data,) = checkpoint.glob("*.data-*")
    kernel = modelfs("cat", checkpoint, "model/layer_with_weights-0/kernel", text=False).stdout
    data.write_bytes(data.read_bytes().replace(kernel, kernel[::-1]))
    assert "kernel is damaged" in modelfs("convert", checkpoint, new, status=2).stderr
    assert not new.exists()


@pytest.mark.parametrize(
    ("name", "damaged", "bits", "copied", "spared"),
    [
        ("net.pt", "head/weight", 0b11, "head/weight", "head/bias"),
        ("net.keras", "head/kernel", 0b1, "head/kernel", "head/bias"),
        ("net.keras", "head/kernel", 0b11, "head/kernel", None),  # traced to no tensor
        ("views.pt", "row", 0b1, "base", "conjugate"),  # row and base share a storage
        ("views.pt", "row", 0b11, "base", "conjugate"),
    ],
)
def test_no_copy_hides_damage(name, damaged, bits, copied, spared, copy_model, modelfs, tmp_path):
    source, target, new = copy_model(name), copy_model("net.safetensors"), tmp_path / "new.npz"
    flip_bit(source, modelfs("cat", source, damaged, text=False).stdout, bits)
    before = target.read_bytes()
    assert "would hide" in modelfs("cp", source, copied, target, "added", status=1).stderr
    assert "would hide" in modelfs("convert", "--from", copied, source, new, status=2).stderr
    assert (target.read_bytes(), new.exists()) == (before, False)
    if spared:
        modelfs("cp", source, spared, target, "added")


@pytest.mark.parametrize(
    ("size", "shards"), [("0.1K", 2), ("120b", 2), ("1KiB", 0), ("1 gb", 0), ("1", 4)]
)
def test_shards_stay_within_their_size(size, shards, model, modelfs, tmp_path):
    modelfs("convert", "--max-shard-size", size, model, f"{tmp_path}/new/")
    assert len(list(tmp_path.glob("new/model-*"))) == shards
    modelfs("check", tmp_path / "new")
    assert shapes(modelfs, tmp_path / "new") == shapes(modelfs, model)


def test_all_but_weights_comes_along_from_a_cache(modelfs, tmp_path):
    folder = tmp_path / "models--a--b/snapshots/0123"
    (folder / "original").mkdir(parents=True)
    (folder / "../../blobs").mkdir()
    config = '{"torch_dtype": "float32",\r\n"text_config": {"dtype":"float32"}, "x": "float32"}'
    contents = {**snapshot(fixture("llama_float32")), "config.json": config.encode()}
    contents |= {"pytorch_model.bin": b"old", "original/consolidated.pth": b"old"}
    for number, (name, content) in enumerate(contents.items()):
        (folder / f"../../blobs/{number}").write_bytes(content)
        (folder / name).symlink_to((folder / f"../../blobs/{number}").resolve())
    done = modelfs("convert", "--dtype", "bfloat16", folder, f"{tmp_path}/new/")
    assert "original/consolidated.pth and 1 more files hold other weights" in done.stderr
    new = snapshot(tmp_path / "new")
    assert {name for name in new if "original" not in name} == set(
        os.listdir(fixture("llama_float32"))
    )
    assert os.listdir(tmp_path / "new/original") == []
    assert new["config.json"].decode() == config.replace("float32", "bfloat16", 2)
    assert not any(path.is_symlink() for path in (tmp_path / "new").iterdir())


def test_an_adapter_keeps_its_file_name(model, modelfs, tmp_path):
    model.rename(model.with_name("adapter_model.safetensors"))
    model.with_name("adapter_config.json").write_text("{}")
    modelfs("convert", model.parent, f"{tmp_path}/new/")
    assert sorted(os.listdir(tmp_path / "new")) == sorted(os.listdir(model.parent))


def test_a_large_tensor_is_cast_and_transposed_in_little_memory(modelfs, tmp_path):
    side = 512 if b"san_init" in modelfs.path.read_bytes() else 6000  # ASan holds memory back
    header = files.header_of(files.member("w", 0, 4 * side**2, "F32", [side, side]))
    source = files.write_raw(tmp_path / "big.safetensors", header, 4 * side**2)
    for new in tmp_path / "new.safetensors", tmp_path / "new.pt":
        command = [modelfs.path, "convert", "--dtype=bfloat16", "--transpose=w=1,0", source, new]
        done = modelfs.run("/usr/bin/time", "-f", "%M", *command)
        assert int(done.stderr) < 64 << 10
        assert new.stat().st_size > 2 * side**2
        new.unlink()


def test_cp_goes_to_exactly_the_new_path(model, modelfs):
    modelfs("cp", model, "a", model, "b")
    modelfs("cp", model, "b.kernel", model, "c.w")
    modelfs("cp", model, "c", model, ".")
    paths = "a/count a/cube b/big b/count b/cube b/kernel c/w w"
    assert modelfs("ls", model).stdout.split() == paths.split()
    assert modelfs("cat", model, "w", text=False).stdout == CUBE[0].tobytes()


def test_cp_reads_a_model_as_it_was_before_the_copy(tmp_path, modelfs):
    model = files.write(tmp_path / "m.safetensors", {"a": np.uint8([1]), "b": np.uint8([2])})
    swap = [f"--rename=s/{old}/{new}/" for old, new in ("at", "ba", "tb")]
    modelfs("cp", *swap, model, ".", model)
    assert [modelfs("cat", model, path).stdout for path in "ab"] == ["\2", "\1"]


@pytest.mark.parametrize(
    ("options", "operands", "cause"),
    [
        ("", "a/cube b/kernel", "it is float32 [3,4], but the source is float32 [2,3,4]"),
        ("--dtype float64", "b b", "but the source is float64"),
        ("--dtype float16 --replace", "b b", "b/big: float16 cannot hold its value 70000"),
        ("--rename s/cube|count/x/", "a c", "a/cube and a/count would both become c/x"),
        ("", "a/cube b", "b: that is a folder"),
        ("", "a/* c", "matches 2 paths"),
    ],
)
def test_cp_names_what_it_refuses(options, operands, cause, model, modelfs):
    before = snapshot(model.parent)
    path, new_path = operands.split()
    assert cause in modelfs("cp", *options.split(), model, path, model, new_path, status=1).stderr
    assert snapshot(model.parent) == before


def test_replace_keeps_each_tensor_in_its_shard(copy_model, modelfs, tmp_path):
    model, new = copy_model("sharded"), tmp_path / "new"
    words = ["--replace", "--dtype=float16", model, "**/weight", model, f"-ooutput={new}"]
    assert modelfs("cp", "-n", *words).stdout.count("\tfloat16\t[4,4]\n") == 4
    assert not new.exists()
    modelfs("cp", *words)
    assert snapshot(model) == snapshot(fixture("sharded"))
    assert shapes(modelfs, new).count("float16") == 4
    old, changed = (json.loads(next(top.glob("*.json")).read_text()) for top in (model, new))
    assert changed["weight_map"] == old["weight_map"]
    assert changed["metadata"]["total_size"] == 256


def test_tied_tensors_take_one_value_or_are_untied(modelfs, tmp_path):
    with h5py.File(model := tmp_path / "tied.h5", "w") as file:
        file["b"] = file.create_dataset("a", data=np.uint8([0]))
    source = files.write(tmp_path / "s.safetensors", {"a": np.uint8([1]), "b": np.uint8([2])})
    modelfs("convert", model, tmp_path / "both.npz")
    assert modelfs("ls", tmp_path / "both.npz").stdout == "a\nb\n"
    assert "--replace unties them" in modelfs("cp", source, ".", model, status=1).stderr
    modelfs("cp", "--replace", source, ".", model)
    with h5py.File(model) as file:
        assert (file["a"][0], file["b"][0]) == (1, 2)


def test_scales_and_zero_points_must_agree(modelfs, mount, run, tmp_path):
    with h5py.File(model := tmp_path / "q.h5", "w") as file:
        for name, scale in ("a", 0.5), ("b", 0.5), ("c", 0.25):
            file.create_dataset(name, data=np.int8([1])).attrs.update(scale=scale, zero_point=0)
    modelfs("cp", model, "a", model, "b")
    assert "other scales" in modelfs("cp", model, "a", model, "c", status=1).stderr
    assert "left behind" in modelfs("convert", model, tmp_path / "q.npz").stderr
    assert "left behind" in modelfs("cp", model, "a", tmp_path / "q.npz", "added").stderr
    a, b = mount(shutil.copy(model, tmp_path / "source.h5"), "ro"), mount(model, "edit")
    run("cp", a / "a", b / "b")
    run("cp", a / "a", b / "c", status=1)
    assert "other scales" in b.log()
