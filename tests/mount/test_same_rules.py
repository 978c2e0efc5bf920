"""A mount and the commands refuse the same moves, in the same words."""

import numpy as np
import pytest

from support import bundles, safetensors_files
from support.tree import read_table, snapshot

DUPLICATE = "shares its name with another folder"


@pytest.mark.parametrize(
    ("name", "options", "old", "new", "reason"),
    [
        ("tf215_failed_layers.h5", [], "dense/kernel", "dense~2/stray", DUPLICATE),
        ("net.safetensors", [], "norm/beta", "norm/gamma", "mv never replaces a tensor"),
        ("net.safetensors", [], "head", "top~2", "marks are never stored"),
        ("tf114_ckpt_adam", ["weights_only"], "conv2d_0/bias", "beta1_power", "weights_only hides"),
    ],
)
def test_a_move_is_refused_alike(mount, run, modelfs, copy_model, name, options, old, new, reason):
    model = copy_model(name)
    before = snapshot(model)
    with mount(model, *options) as mnt:
        run("mv", mnt / old, mnt / new, status=1)
        refusal = mnt.log().splitlines()[-1].removeprefix(f"refused: mv {old} {new}: ")
    assert reason in refusal
    flags = [f"-o{option}" for option in options]
    assert modelfs("mv", model, old, new, *flags, status=1).stderr.endswith(f": {refusal}\n")
    for preview in ([], ["-n"]):
        modelfs("rename", *preview, model, f"s,^{old},{new},", *flags, status=1)
    assert snapshot(model) == before


def test_rename_puts_a_whole_model_under_a_prefix(modelfs, tmp_path):
    model = safetensors_files.write(tmp_path / "m", dict.fromkeys(["a.b.c", "d"], np.ones(1)))
    modelfs("rename", model, "s,^,top/,")
    assert modelfs("ls", model).stdout == "top/a/b/c\ntop/d\n"


@pytest.mark.parametrize(
    "name", ["tf215_seq.h5", "k3_func.keras", "tf215_keras_adam", "tf114_ckpt_adam"]
)
def test_a_dry_run_refuses_half_an_optimizer_as_the_real_run_does(modelfs, copy_model, name):
    model = copy_model(name)
    rows = read_table(modelfs("cat", model, ".modelfs/tensors.tsv").stdout)
    path = [row["path"] for row in rows if row["role"] == "optimizer"][-1]
    refusal = modelfs("rm", "-n", model, path, status=1).stderr
    assert "optimizer" in refusal.removeprefix(f"modelfs: {model}")
    assert modelfs("rm", model, path, status=1).stderr == refusal


def test_rm_says_that_hidden_tensors_keep_their_folder(modelfs, tmp_path):
    arrays = dict.fromkeys(["a/kernel", "a/kernel/Adam", "b"], np.ones(1, "f4"))
    model = bundles.write(tmp_path / "ckpt", arrays)
    done = modelfs("rm", model, "a", "-o", "weights_only")
    assert "a stays, as it holds a/kernel/Adam, which weights_only hides" in done.stderr
    assert modelfs("ls", model).stdout == "a/kernel/Adam\nb\n"
