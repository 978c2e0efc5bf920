"""ls, cat, mv, rename and rm."""

import re
import subprocess

import h5py
import numpy as np
import pytest

from support import safetensors_files
from support.models import fixture
from support.terminal import on_terminal
from support.tree import snapshot

COMMANDS = ["mount", "umount", "ls", "cat", "diff", "check", "mv", "rename", "rm"]


@pytest.fixture
def model(copy_model):
    return copy_model("net.safetensors")


@pytest.fixture
def paths(modelfs):
    return lambda model, *more: modelfs("ls", model, *more).stdout.splitlines()


def test_ls_long_has_totals(modelfs):
    assert modelfs("ls", "-l", fixture("net.h5"), "head/").stdout == (
        "float32  [2]     8  head/bias\nfloat32  [5,2]  40  head/kernel\n"
        "total: 2 tensors, 12 elements, 48 B\n"
    )


@pytest.mark.parametrize(
    ("name", "shard", "warning"),
    [
        ("sharded", "model-00002*", "missing tensors not listed"),
        ("tf114_ckpt_two_shards", "*.data-00001*", "cannot be read"),
    ],
)
def test_ls_warns_of_a_missing_shard(modelfs, copy_model, name, shard, warning):
    model = copy_model(name)
    assert modelfs("ls", model).stderr == ""
    (lost,) = model.glob(shard)
    lost.unlink()
    (line,) = modelfs("ls", "-l", model).stderr.splitlines()
    assert warning in line
    assert lost.name in line


def test_cat_follows_links_but_not_forever(modelfs):
    model = fixture("generic_links.h5")
    assert (
        modelfs("cat", "--text", model, "soft").stdout
        == modelfs("cat", "--text", model, "g/w").stdout
    )
    assert "there is no tensor soft_loop" in modelfs("cat", model, "soft_loop", status=2).stderr


def test_output_that_cannot_be_written_is_an_error(modelfs):
    with open("/dev/full", "w") as full:
        done = modelfs("cat", fixture("net.h5"), "head/bias", stdout=full, status=2)
    assert "cannot write the output: No space left on device" in done.stderr


@pytest.mark.parametrize(
    ("old", "new", "moved"),
    [
        ("head/bias", "head/b", ["head/b"]),
        ("/head/bias", "./a//b/c", ["a/b/c"]),
        ("head/bias", "norm", ["norm/bias"]),
        ("head/bias", "new/", ["new/bias"]),
        ("head/bias", ".", ["bias"]),
        ("head/", "top/", ["top/bias", "top/kernel"]),
        ("head", "norm", ["norm/head/bias", "norm/head/kernel"]),
    ],
)
def test_mv_moves_as_mv_would(modelfs, model, paths, old, new, moved):
    before = paths(model)
    assert modelfs("mv", model, old, new).stdout == ""
    assert sorted(set(paths(model)) - set(before)) == moved
    assert len(paths(model)) == len(before)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (("mv", "head/bias", "conv"), "conv/bias exists, and mv never replaces"),
        (("mv", "absent", "x"), "there is no tensor or folder 'absent'"),
        (("mv", "head", "head/inner"), "head cannot move into itself"),
        (("mv", "head", "head/new/inner"), "head cannot move into itself"),
        (("mv", "head", ""), "a name is missing"),
        (("mv", "head", "../out"), "would show as %2E%2E"),
        (("mv", "head", "/".join("x" * 256)), "the limit is 256"),
        (("rename", "s/gamma/beta/"), "would both be named norm/beta"),
        (("rename", "s/conv/first/", "s/bias//"), "a name is missing"),
        (("rm", "head", "absent"), "there is no tensor or folder 'absent'"),
        (("rm", "conv", "head", "hidden", "norm"), "no tensors"),
        (("rm", "-n", "conv", "head", "hidden", "norm"), "no tensors"),
    ],
)
def test_a_refused_edit_exits_1_and_writes_nothing(modelfs, model, arguments, reason):
    before = snapshot(model.parent)
    message = modelfs(arguments[0], model, *arguments[1:], status=1).stderr
    assert message.startswith(f"modelfs: {model}: ")
    assert reason in message
    assert snapshot(model.parent) == before


@pytest.mark.parametrize(
    ("expressions", "new"),
    [
        (["s/a/X/"], "Xb/aa"),
        (["s/A/X/gi"], "Xb/XX"),
        ([r"s,(\w+)/(\w+),\2/$1,"], "aa/ab"),
        ([r"s/\//_&\&\//", "s/_.&/_/"], "ab_/aa"),
        ([r"s|^ab/||"], "aa"),
    ],
)
def test_rename_substitutes(modelfs, paths, tmp_path, expressions, new):
    model = safetensors_files.write(tmp_path / "m", {"ab.aa": np.ones(1)})
    assert modelfs("rename", "-n", model, *expressions).stdout == f"ab/aa -> {new}\n"
    assert paths(model) == ["ab/aa"]
    modelfs("rename", model, *expressions)
    assert paths(model) == [new]


def test_rename_takes_a_group_along_unless_it_would_merge(modelfs, tmp_path):
    with h5py.File(tmp_path / "m.h5", "w") as file:
        for key in ("a/x", "a/y", "b/z", "c/w"):
            file[key] = 1
        file["a"].attrs["note"] = 7
        file.create_group("a/empty")
    modelfs("rename", tmp_path / "m.h5", "s,^a/([xy]),new/\\1,", "s,^b/,c/,")
    with h5py.File(tmp_path / "m.h5") as file:
        assert {name: list(group) for name, group in file.items()} == {
            "new": ["empty", "x", "y"],
            "b": [],
            "c": ["w", "z"],
        }
        assert file["new"].attrs["note"] == 7


def test_a_preview_marks_a_scope_that_has_a_tensors_name(modelfs):
    preview = modelfs("rename", "-n", fixture("tf114_ckpt_adam"), "s/Adam$/old/").stdout
    assert "conv2d_0/bias@/Adam -> conv2d_0/bias@/old\n" in preview


def test_duplicates_take_the_next_free_number(modelfs, paths, tmp_path):
    model = safetensors_files.write(
        tmp_path / "m", [(k, np.ones(1)) for k in ("w", "w", "w_2", "w")]
    )
    assert modelfs("rename", model, "--duplicates").stdout == "w~2 -> w_3\nw~3 -> w_4\n"
    assert paths(model) == ["w", "w_2", "w_3", "w_4"]
    assert "no duplicate needs a new name" in modelfs("rename", model, "--duplicates").stderr


def test_harmless_duplicates_are_passed_over(modelfs, copy_model):
    model = copy_model("tf215_keras_adam")
    before = snapshot(model)
    assert "metrics/total~2\tharmless" in modelfs("cat", model, ".modelfs/collisions").stdout
    modelfs("check", model)
    modelfs("rename", model, "--duplicates")
    assert snapshot(model) == before


def test_a_slow_commit_draws_a_bar_on_a_terminal_and_clears_it(run, model, tmp_path):
    slow_disk = ["strace", "-o", tmp_path / "trace", "--inject=copy_file_range:delay_exit=1100ms"]
    shown = on_terminal(
        run,
        *(*slow_disk, "modelfs", "mv", model, "head", "top"),
        stderr=subprocess.STDOUT,
        env={"ASAN_OPTIONS": "detect_leaks=0"},  # LeakSanitizer cannot run under a tracer
    ).stdout
    assert re.fullmatch(r"(\r\033\[KSaving \[#+ *\] +\d+% [\d.]+ \w+)+\r\033\[K", shown)


def test_rm_lists_and_removes(modelfs, model, paths):
    assert sorted(modelfs("rm", "-n", model, "head", "conv/bias").stdout.split()) == [
        "conv/bias",
        "head/bias",
        "head/kernel",
    ]
    assert len(paths(model)) == 10
    modelfs("rm", model, "head", "conv/bias")
    assert len(paths(model)) == 7


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("renam", "m"), "did you mean rename?"),
        (("sl", "m"), "did you mean ls?"),
        (("inspect", "m"), "inspect is no command and no model"),
        (("--verison",), "did you mean --version?"),
        (("ls", "--jsno", "m"), "unknown option --jsno; did you mean --json?"),
        (("ls", "-x", "m"), "unknown option -x"),
        (("ls", "m", "-o"), "-o needs an argument"),
        (("ls", "m", "-o", "edit"), "-o edit is not for this command"),
        (("mv", "m", "a"), "usage: modelfs mv MODEL OLD NEW"),
        (("rm", "m"), "give either paths or --optimizer"),
        (("rename", "m", "a/b"), "expected s/REGEX/NEW/"),
        (("rename", "m", r"s/\(a\)/\1/"), "there is no group 1"),
        (("cat", "--npy", "--text", "m", "a"), "give only one of"),
        (("umount", "/"), "no model is mounted there"),
    ],
)
def test_bad_usage_exits_2(modelfs, tmp_path, arguments, message):
    done = modelfs(*arguments, cwd=tmp_path, status=2)
    assert message in done.stderr
    assert done.stdout == ""


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(modelfs, command):
    usage = modelfs(command, "--help").stdout.splitlines()[0]
    assert usage.startswith(f"usage: modelfs {command} ")
    assert usage.removeprefix("usage: ") in modelfs("--help").stdout
