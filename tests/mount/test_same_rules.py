"""A mount and the commands refuse the same moves, in the same words."""

import numpy as np
import pytest

from support import safetensors_files
from support.tree import snapshot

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
