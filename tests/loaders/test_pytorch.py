"""PyTorch, torchvision and transformers load what modelfs has edited, and compute the same."""

import hashlib
import json
import random
import zipfile

import numpy as np
import pytest

from support.models import fixture
from support.settings import LONG


def sha256(values):
    return hashlib.sha256(values.tobytes()).hexdigest()


@pytest.mark.parametrize(
    ("name", "prefix"), [("net_dataparallel.pt", "module"), ("net_compiled.pt", "_orig_mod")]
)
def test_a_stripped_prefix_gives_the_plain_state_dict(copy_model, modelfs, torch, name, prefix):
    model = copy_model(name)
    modelfs("rename", model, f"s,^{prefix}/,,")
    for judge in ("predict", "metadata", "contents"):
        assert torch(f"pytorch.{judge}", model) == torch(f"pytorch.{judge}", fixture("net.pt"))


def test_a_prefix_is_stripped_one_folder_at_a_time(copy_model, mount, run, torch):
    model = copy_model("net_dataparallel.pt")
    with mount(model) as mnt:
        run("mv", *(mnt / "module").iterdir(), mnt.path)
    assert torch("pytorch.metadata", model) == torch("pytorch.metadata", fixture("net.pt"))


@pytest.mark.parametrize("name", ["net.pt", "net_legacy.pt", "net_bigendian.pt"])
def test_renamed_modules_compute_the_same(copy_model, modelfs, torch, name):
    model = copy_model(name)
    outputs, versions = torch("pytorch.predict", model), torch("pytorch.metadata", model)
    modelfs("rename", model, "s,^blocks/,layers/,", "s,^norm/,bn/,")
    assert torch("pytorch.predict", model, renamed={"blocks": "layers", "norm": "bn"}) == outputs
    modelfs("rename", model, "s,^layers/,blocks/,", "s,^bn/,norm/,", "s,^,module/,")
    assert torch("pytorch.predict", model, wrapped=True) == outputs
    modelfs("rename", model, "s,^module/,,")
    assert torch("pytorch.metadata", model) == versions


@pytest.mark.parametrize("name", ["Versioned", "MNASNet"])
def test_modules_that_read_their_metadata_still_load(copy_model, modelfs, torch, name):
    model = copy_model("versioned.pt")
    if name == "MNASNet":
        torch("pytorch.save_wrapped", model, name)
    outputs = torch("pytorch.predict", model, name, wrapped=True)
    modelfs("rename", model, "s,^module/,,")
    assert torch("pytorch.predict", model, name) == outputs


def test_a_removed_module_takes_its_other_keys_along(copy_model, modelfs, torch):
    model = copy_model("versioned.pt")
    modelfs("rm", model, "module/quantized")
    assert {key.split(".")[1] for key in torch("pytorch.top_keys", model)} == {"spectral"}


def test_a_dict_and_the_keys_within_are_renamed_together(copy_model, modelfs, torch):
    model = copy_model("checkpoint.pt")
    keys, versions = torch("pytorch.top_keys", model), torch("pytorch.metadata", model, "model")
    modelfs("rename", model, "s,^model/,net/module/,", "s,^optimizer/,adam/,")
    new_keys = {"model": "net", "optimizer": "adam"}
    assert torch("pytorch.top_keys", model) == [new_keys.get(key, key) for key in keys]
    assert torch("pytorch.metadata", model, "net") == {
        f"module.{path}".rstrip("."): version for path, version in versions.items()
    }


def test_removing_the_optimizer_shrinks_a_checkpoint(copy_model, modelfs, torch):
    model = copy_model("checkpoint.pt")
    before, size = torch("pytorch.contents", model), model.stat().st_size
    modelfs("rm", "--optimizer", model)
    assert torch("pytorch.contents", model) == [
        row for row in before if not row[0].startswith("optimizer.")
    ]
    assert model.stat().st_size < 0.7 * size


def test_a_list_of_optimizers_goes_whole(tmp_path, modelfs, torch):
    model = tmp_path / "lightning.ckpt"
    adam = "{'state': {0: {'m': T(2)}}, 'param_groups': [{'lr': 0.1}]}"
    sgd = "{'state': {}, 'param_groups': []}"
    saved = f"{{'state_dict': {{'w': T(2)}}, 'optimizer_states': [{adam}, {sgd}]}}"
    torch("pytorch.save", model, saved)
    modelfs("rm", "--optimizer", model)
    assert torch("pytorch.top_keys", model) == ["state_dict"]


def test_only_a_dict_of_nothing_but_tensors_goes_with_them(tmp_path, modelfs, torch):
    model = tmp_path / "m.pt"
    torch("pytorch.save", model, "{'a': {'w': T(2)}, 'b': {'w': T(2), 'decay': 0.5}, 'w': T(2)}")
    modelfs("rm", model, "a", "b")
    assert [key for key, _ in torch("pytorch.contents", model)] == ["b.decay", "w"]


@pytest.mark.parametrize(
    ("protocol", "is_zip", "seed"),
    [
        (p, z, f"{p} {z} {n}")
        for p in (2, 4)
        for z in (True, False)
        for n in range(40 if LONG else 1)
    ],
)
def test_random_edits_leave_all_else_as_it_was(tmp_path, modelfs, torch, protocol, is_zip, seed):
    """The first removal takes away the definitions that later values fetch from the memo."""
    rng = random.Random(seed)
    model = tmp_path / "m.pt"
    torch("pytorch.save_random", model, seed, protocol, is_zip)
    rows = torch("pytorch.contents", model, protocol == 2)
    for step in range(5):
        paths = modelfs("ls", model).stdout.split()
        if len(paths) == 1:
            break
        path = rng.choice(paths) if step else "first"
        key = path.replace("/", ".")
        if step % 2:
            modelfs("mv", model, path, f"{path}_new")
            rows = [[f"{key}_new" if old == key else old, value] for old, value in rows]
        else:
            modelfs("rm", model, path)
            rows = [row for row in rows if row[0] != key]
        assert torch("pytorch.contents", model, protocol == 2) == rows


def test_a_key_that_is_also_a_value_is_renamed_alone(copy_model, modelfs, torch):
    model = copy_model("keys.pt")
    rows = torch("pytorch.contents", model)
    modelfs("rename", model, "s,^storage$,store,", "s,^student/weight,student/kernel,")
    new_keys = {"storage": "store", "student.weight": "student.kernel"}
    assert torch("pytorch.contents", model) == [[new_keys.get(k, k), value] for k, value in rows]


@pytest.mark.parametrize(
    ("name", "paths"),
    [
        ("views.pt", ["window", "channels_last", "odd_unit_stride", "conjugate", "negated"]),
        ("net_bigendian.pt", ["conv/weight", "norm/num_batches_tracked"]),
        ("dtypes.pt", ["uint16", "complex64"]),
    ],
)
def test_new_values_go_through_the_strides(copy_model, mount, torch, name, paths):
    model = copy_model(name)
    expected = torch("pytorch.hashes", model)
    with mount(model, "edit") as mnt:
        for path in paths:
            old = np.load(mnt / f".modelfs/npy/{path}.npy")
            new = (np.arange(old.size).reshape(old.shape) + 7).astype(old.dtype)
            np.save(mnt / f".modelfs/npy/{path}.npy", new * (1 + 2j) if old.dtype == "c8" else new)
            expected[path.replace("/", ".")] = sha256(np.load(mnt / f".modelfs/npy/{path}.npy"))
    assert torch("pytorch.hashes", model) == expected != torch("pytorch.hashes", fixture(name))


def test_a_part_of_a_storage_is_overwritten_alone(tmp_path, mount, torch):
    model = tmp_path / "rnn.pt"
    torch("pytorch.save", model, "dict(zip('abc', T(6).chunk(3)))")
    expected = torch("pytorch.hashes", model) | {"b": sha256(np.ones(2, "f4"))}
    with mount(model, "edit") as mnt:
        np.ones(2, "f4").tofile(mnt / "b")
    assert torch("pytorch.hashes", model) == expected


def test_tied_tensors_change_together_and_are_removed_apart(copy_model, mount, modelfs, torch):
    model = copy_model("tied.pt")
    ones = np.ones((7, 4), "f4")
    with mount(model, "edit") as mnt:
        assert (mnt / "embed/weight").samefile(mnt / "head/weight")
        ones.tofile(mnt / "head/weight")
        modelfs.run("sync", mnt)
        assert "embed/weight and head/weight are tied" in mnt.log()
    assert torch("pytorch.hashes", model)["embed.weight"] == sha256(ones)
    modelfs("rm", model, "embed")
    assert torch("pytorch.hashes", model)["head.weight"] == sha256(ones)


@pytest.mark.parametrize("name", ["net_bigendian.pt", "net_protocol4.pt"])
def test_new_tensors_of_either_kind_of_storage(copy_model, mount, torch, name):
    model = copy_model(name)
    added = {"a": np.arange(6, dtype="i8").reshape(2, 3), "b": np.arange(3, dtype="u2")}
    added |= {"scalar": np.float16(2), "empty": np.zeros((0, 3), "f4")}
    with mount(model, "edit") as mnt:
        for key, values in added.items():
            np.save(mnt / f".modelfs/npy/{key}.npy", values)
    new = {key: sha256(values) for key, values in added.items()}
    assert torch("pytorch.hashes", model) == torch("pytorch.hashes", fixture(name)) | new


@pytest.mark.parametrize("name", ["net_module.pt", "net_script.pt"])
def test_a_whole_module_is_overwritten_and_runs(copy_model, mount, torch, name):
    model = copy_model(name)
    with mount(model, "edit") as mnt:
        np.zeros((2, 5), "f4").tofile(mnt / "head/weight")
        np.array([1, 2], "f4").tofile(mnt / "head/bias")
    assert torch("pytorch.predict_whole", model, name == "net_script.pt") == [[1, 2]]


def test_a_frozen_module_shows_its_constants(tmp_path, modelfs, torch):
    torch("pytorch.save_frozen", tmp_path / "frozen.pt")
    assert modelfs("ls", tmp_path / "frozen.pt").stdout == "CONSTANTS/0\nCONSTANTS/1\n"


def test_transformers_loads_shards_that_were_renamed_and_back(copy_model, modelfs, torch):
    model = copy_model("sharded_bin")
    modelfs("rename", model, "s,^,_orig_mod/,")
    modelfs("rename", model, "s,^_orig_mod/,,")
    weights = torch("pytorch.from_pretrained", fixture("sharded_bin"))
    assert torch("pytorch.from_pretrained", model) == weights


def test_imports_knows_what_weights_only_takes(tmp_path, modelfs, torch):
    allowed = torch("pytorch.allowed_globals")
    others = ["os.system", "torch.load", "torch.string", "torch.cuda.sparse.BoolTensor"]
    opcodes = "".join("c{}\n{}\n".format(*name.rsplit(".", 1)) for name in allowed + others)
    with zipfile.ZipFile(tmp_path / "m.pt", "w") as archive:
        archive.writestr("m/data.pkl", b"\x80\2(" + opcodes.encode() + b"t.")
    lines = modelfs("cat", tmp_path / "m.pt", ".modelfs/meta/imports").stdout.splitlines()
    assert lines == sorted([f"{n}\tyes" for n in allowed] + [f"{n}\tno" for n in others])


def test_numpy_scalars_are_shown_as_numbers(tmp_path, modelfs, torch):
    kinds = "numpy.float16(0.5), numpy.float32(-2), numpy.int8(-3), numpy.uint64(2**63)"
    torch("pytorch.save", tmp_path / "m.pt", f"[{kinds}, -(2**70), float('inf'), 1e-08]")
    shown = modelfs("cat", tmp_path / "m.pt", ".modelfs/meta/values.json").stdout
    assert json.loads(shown) == [0.5, -2, -3, 2**63, -(2**70), float("inf"), 1e-08]


def test_a_legacy_file_s_storages_move_by_whole_blocks(tmp_path, modelfs, torch):
    """Only then can a disk with reflinks share their blocks with the old file."""
    model = tmp_path / "m.pt"
    torch("pytorch.save", model, "{'w': T(300_000)}", _use_new_zipfile_serialization=False)
    ((_, values),), size = torch("pytorch.contents", model), model.stat().st_size
    for old, new in [("w", "longer"), ("longer", "v")]:
        modelfs("mv", model, old, new)
        assert torch("pytorch.contents", model) == [[new, values]]
        assert model.stat().st_size == size + 4096


def test_a_file_past_4_gib(tmp_path, modelfs, mount, torch):
    """The rename pushes two small storages over the line, past which PyTorch expects zip64."""
    model = tmp_path / "huge.pt"
    torch("pytorch.save_huge", model)
    expected = torch("pytorch.ends_of_huge", model)
    modelfs("mv", model, "a", "a" * 200)
    expected["a" * 200] = expected.pop("a")
    assert torch("pytorch.ends_of_huge", model) == expected
    with mount(model, "edit") as mnt:
        (mnt / "last").write_bytes(b"\1" * 16)
        np.save(mnt / ".modelfs/npy/new.npy", np.full(3, 2, "u1"))
    assert torch("pytorch.ends_of_huge", model) == expected | {"last": [16, 16], "new": [3, 6]}
