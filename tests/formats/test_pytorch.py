"""The tree of a PyTorch file, what is refused in it, and what an edit leaves as it was."""

import json
import pickletools
import zipfile

import numpy as np
import pytest

from support import pickles
from support.archives import members, pack, stored_range
from support.models import fixture, flip_bit
from support.pickles import table, tensor, text
from support.tree import read_table, snapshot

TWINS = ["net_legacy.pt", "net_module.pt", "net_script.pt", "net.npz", "net_slashes_deflated.npz"]


@pytest.mark.parametrize("name", TWINS)
def test_every_way_of_saving_gives_one_tree(mount, run, name):
    assert run("diff", "-r", mount(fixture("net.pt")), mount(fixture(name))).stdout == ""


def test_keys_of_any_type_become_paths(modelfs):
    assert sorted(modelfs("ls", fixture("keys.pt")).stdout.splitlines()) == [
        *("a/b", "a/b~2", "first/w", "ids/(2, 3)", "ids/1", "ids/1~2", "ids/None", "last"),
        *("list/0", "list/2/0", "list/2/1", "loop/0", "odd%2Fname ü", "second/w", "storage"),
        *("student/weight", "teacher/weight", "w", "w@/scale", "x/%/y"),
    ]
    assert modelfs("ls", fixture("bare_tensor.pt")).stdout == "tensor\n"


def test_roles_in_a_checkpoint(modelfs):
    rows = read_table(modelfs("cat", fixture("checkpoint.pt"), ".modelfs/tensors.tsv").stdout)
    assert {(row["path"].split("/")[0], row["role"]) for row in rows} == {
        ("model", "weight"),
        ("ema", "weight"),
        ("optimizer", "optimizer"),
        ("rng_state", "other"),
    }


@pytest.mark.parametrize("name", ["extras.pt", "extras_protocol5.pt"])
def test_other_values_are_shown(modelfs, name):
    values = json.loads(modelfs("cat", fixture(name), ".modelfs/meta/values.json").stdout)
    settings = {"lr": 0.01, "arch": "net", "layers": [48, 5], "resume": None}
    assert values["args"] == {"__class__": "argparse.Namespace", **settings}
    assert values["state_dict"] == {}
    assert (values["best"], values["seed"], values["raw"]) == (0.75, 2**70, "<2 bytes>")
    imports = modelfs("cat", fixture(name), ".modelfs/meta/imports").stdout.splitlines()
    assert {"argparse.Namespace\tno", "collections.OrderedDict\tyes"} <= set(imports)


def test_a_pickle_runs_nothing(tmp_path, modelfs):
    call = b"cos\nsystem\n" + text(f"touch {tmp_path}/ran") + b"\x85R"
    model = pickles.write(tmp_path / "m.pt", table({"w": tensor(), "call": call}))
    modelfs("mv", model, "w", "v")
    assert "os.system\tno" in modelfs("cat", model, ".modelfs/meta/imports").stdout
    assert call in members(model)["m/data.pkl"]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("name", "words", "reason"),
    [
        ("net_module.pt", "mv head top", "the file is a whole module"),
        ("net_module.pt", "rm head", "modelfs convert"),
        ("net_script.pt", "mv head top", "the file is a whole module"),
        ("bare_tensor.pt", "mv tensor w", "holds no dict of tensors"),
        ("net.pt", "mv head a.b", "a dot in a PyTorch key"),
        ("checkpoint.pt", "mv model/head ema/head", "model/head/weight would leave model"),
        ("checkpoint.pt", "mv model/conv conv", "would leave model"),
        ("checkpoint.pt", "rename s,^model/,,", "modelfs convert --from"),
        ("checkpoint.pt", "mv rng_state model/rng", "rng_state would enter model"),
        ("checkpoint.pt", "mv ema model/ema", "ema would enter model"),
        ("checkpoint.pt", "mv model epoch", "already has the key 'epoch'"),
        ("checkpoint.pt", "mv optimizer/state/0 optimizer/state/a", "an optimizer's state"),
        ("checkpoint.pt", "rm optimizer/state/0", "half an optimizer"),
        ("keys.pt", "mv list/0 list/1", "list is a list"),
        ("keys.pt", "rm list/0", "list is a list"),
        ("keys.pt", "mv first/w first/v", "first is saved under several names"),
        ("keys.pt", "mv ids/None ids/none", "its key is not a string"),
    ],
)
def test_what_would_load_and_then_fail_is_refused(copy_model, modelfs, name, words, reason):
    model = copy_model(name)
    before = snapshot(model)
    command, *rest = words.split()
    assert reason in modelfs(command, model, *rest, status=1).stderr
    assert snapshot(model) == before


@pytest.mark.parametrize("prefix", ["state_dict", "state_dict/module"])
def test_a_stripped_key_is_not_taken_for_a_renamed_dict(tmp_path, modelfs, prefix):
    inner = table({"module.body.a": tensor(), "module.body.b": tensor()})
    model = pickles.write(tmp_path / "m.pt", table({"state_dict": inner}))
    assert "would leave state_dict" in modelfs("rename", model, f"s,^{prefix}/,,", status=1).stderr


def test_a_mount_that_holds_edits_refuses_at_once(copy_model, mount, run):
    mnt = mount(copy_model("checkpoint.pt"), "edit")
    run("mv", mnt / "model/conv", mnt / "conv", status=1)
    with pytest.raises(PermissionError):
        (mnt / "optimizer/state/0").rename(mnt / "optimizer/state/first")
    assert mnt.report("pending") == ""


@pytest.mark.parametrize(
    ("name", "path", "reason"),
    [
        ("views.pt", "row", "it shares stored values with"),
        ("views.pt", "expanded", "several of its elements are stored in one place"),
        ("views.pt", "overlapping", "several of its elements are stored in one place"),
        ("extras.pt", "mean", "a NumPy array within the pickle"),
    ],
)
def test_an_overwrite_that_would_change_more_is_refused(copy_model, mount, name, path, reason):
    mnt = mount(copy_model(name), "edit")
    with pytest.raises(PermissionError):
        (mnt / path).write_bytes((mnt / path).read_bytes())
    assert reason in mnt.log()


@pytest.mark.parametrize("name", ["checkpoint.pt", "extras.pt", "net_legacy.pt"])
def test_a_rename_and_back_gives_the_same_bytes(copy_model, modelfs, name):
    def stored(path):
        return members(path) if zipfile.is_zipfile(path) else path.read_bytes()

    model = copy_model(name)
    modelfs("rename", model, "s,weight$,kernel,")
    assert stored(model) != stored(fixture(name))
    modelfs("rename", model, "s,kernel$,weight,")
    assert stored(model) == stored(fixture(name))


def test_the_pairs_of_python_2_are_edited(tmp_path, modelfs):
    def pair(key, number):
        return b"](U%c%sq%c" % (len(key), key, number) + tensor(str(number)) + b"e"

    opcodes = pickles.ORDERED_DICT + b"](" + pair(b"a", 0) + pair(b"b", 1) + b"e\x85R"
    model = pickles.write(tmp_path / "m.pt", opcodes, {"0": bytes(8), "1": b"12345678"})
    modelfs("rm", model, "a")
    modelfs("mv", model, "b", "c")
    assert modelfs("cat", model, "c").stdout == "12345678"
    assert list(members(model)) == ["m/data.pkl", "m/data/1", "m/version"]
    pickletools.dis(members(model)["m/data.pkl"])


def test_storages_stay_in_place_or_move_by_whole_blocks(tmp_path, modelfs):
    """Only then can a disk with reflinks share their blocks with the old file."""
    storages = {str(number): bytes([number]) * 400_000 for number in range(3)}
    items = {f"{'long' * 2000}.w{key}": tensor(key, (100_000,)) for key in storages}
    model = pickles.write(tmp_path / "m.pt", table(items), storages)

    def shifts_by(expression):
        before = [stored_range(model, f"m/data/{key}")[0] for key in storages]
        modelfs("rename", model, expression)
        return {stored_range(model, f"m/data/{k}")[0] - at for k, at in zip(storages, before)}

    assert shifts_by("s,^,a/,") == {4096}
    assert shifts_by("s,^.*/,,") == {0}


def test_a_deflated_archive_is_read_and_edited(tmp_path, mount, modelfs, run):
    model = pack(tmp_path / "zipped.pt", members(fixture("views.pt")), zipfile.ZIP_DEFLATED)
    assert run("diff", "-r", mount(model, "ro"), mount(fixture("views.pt"), "ro")).stdout == ""
    modelfs("mv", model, "window", "slice")
    assert (
        modelfs("cat", model, "slice", text=False).stdout == np.arange(40, 44, dtype="f4").tobytes()
    )


def test_check_names_the_tensor_with_a_flipped_bit(copy_model, modelfs):
    model = copy_model("net.pt")
    flip_bit(model, modelfs("cat", model, "head/weight", text=False).stdout)
    assert "checksum\thead/weight\t" in modelfs("check", model, status=1).stdout


def test_a_checksum_of_zero_is_no_damage(copy_model, modelfs):
    model = copy_model("net.pt")
    content = model.read_bytes()
    with zipfile.ZipFile(model) as archive:
        for member in archive.infolist():
            content = content.replace(member.CRC.to_bytes(4, "little"), bytes(4))
    model.write_bytes(content)
    modelfs("mv", model, "head", "top")
    modelfs("check", model)


def test_an_edit_does_not_hide_a_damaged_pickle(copy_model, modelfs):
    model = copy_model("net.pt")
    flip_bit(model, b"running_var")
    assert "an edit would hide that" in modelfs("mv", model, "head", "top", status=1).stderr


@pytest.mark.parametrize(
    ("broken", "problem"),
    [(tensor("1"), "the file does not have it"), (tensor(offset=1), "reach past the 8 bytes")],
)
def test_a_tensor_without_its_bytes_spoils_no_other(tmp_path, modelfs, broken, problem):
    model = pickles.write(tmp_path / "m.pt", table({"good": tensor(), "bad": broken}))
    assert problem in modelfs("check", model, status=1).stdout
    assert problem in modelfs("cat", model, "bad", status=2).stderr
    modelfs("rm", model, "bad")
    modelfs("check", model)


@pytest.mark.parametrize(
    ("opcodes", "error"),
    [
        (b"h\7", "its opcode at byte 2 lacks what it works on"),
        (b"(dp0\n", "not of protocol 2 to 5"),
        (b"X\xff\0\0\0", "the pickle is cut off"),
        (table({"w": tensor(strides=(-1,))}), "w: the pickle's description of this tensor is"),
    ],
)
def test_a_damaged_pickle_is_called_so(tmp_path, modelfs, opcodes, error):
    assert error in modelfs("ls", pickles.write(tmp_path / "m.pt", opcodes), status=2).stderr


def test_other_formats_of_pytorch_are_named(tmp_path, modelfs):
    export = pack(tmp_path / "m.pt2", {"m/data/weights/0": b"", "m/archive_format": b"pt2"})
    assert "a torch.export archive" in modelfs("ls", export, status=2).stderr
    (tmp_path / "run").mkdir()
    (tmp_path / "run/__0_0.distcp").write_bytes(fixture("bare_tensor.pt").read_bytes() * 2)
    assert "a PyTorch distributed checkpoint" in modelfs("ls", tmp_path / "run", status=2).stderr


def test_a_checkpoint_s_prefix_may_end_as_lightning_s_files_do(tmp_path, modelfs):
    (index,) = fixture("tf114_ckpt_adam").glob("*.index")
    done = modelfs("mv", index.with_suffix(""), "head", "top", "-o", f"output={tmp_path}/new.ckpt")
    assert "never converts" not in done.stderr


def test_a_trainer_s_folder_opens_as_its_weights(tmp_path, modelfs):
    (tmp_path / "config.json").write_text("{}")
    for name, sample in {"pytorch_model.bin": "tied.pt", "optimizer.pt": "net.pt"}.items():
        (tmp_path / name).write_bytes(fixture(sample).read_bytes())
    assert modelfs("ls", tmp_path).stdout == modelfs("ls", fixture("tied.pt")).stdout
