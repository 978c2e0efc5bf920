"""quickstart and the shell completions."""

import os
import re

import pytest

from support.models import fixture
from support.mounts import is_mounted, mount_points
from support.settings import BUILD, ROOT

SCRIPTS = ROOT / "mount-scripts"
COMMANDS = ["mount", "umount", "info", "ls", "cat", "diff", "check"]
COMMANDS += ["mv", "rename", "rm", "cp", "convert"]


def quickstart(run, *args, tmpdir="/tmp", **options):
    env = {"MODELFS_BUILD": str(BUILD), "TMPDIR": str(tmpdir)}
    return run(SCRIPTS / "quickstart", *args, env=env, **options)


def test_quickstart_shows_the_three_uses_and_tidies_up(fuse, run, tmp_path):
    shown = quickstart(run, tmpdir=tmp_path).stdout
    assert "a/head:\nbias\nkernel\n" in shown
    assert "$ mv mnt/twin/w~2 mnt/twin/b\n$ ls mnt/twin\nb\nw\n" in shown
    assert "Files a/head/kernel and b/head/kernel differ\n" in shown
    assert not any(tmp_path in point.parents for point in mount_points())
    assert list(tmp_path.iterdir()) == []


def test_quickstart_mounts_a_model(fuse, run, copy_model, tmp_path):
    model = os.path.relpath(copy_model("net.h5"), tmp_path)
    done = quickstart(run, model, "my mnt", cwd=tmp_path)
    assert sorted(os.listdir(tmp_path / "my mnt/head")) == ["bias", "kernel"]
    run("bash", "-c", done.stderr.split("to unmount: ")[1], cwd=tmp_path)
    assert not is_mounted(tmp_path / "my mnt")


def test_quickstart_needs_both_operands(run):
    assert quickstart(run, "net.h5", status=2).stderr.startswith("usage: ")


def complete(run, *words):
    """What bash offers for the last word."""
    script = """
        source "$0"
        COMP_WORDS=(modelfs "$@") COMP_CWORD=$#
        _modelfs
        printf '%s\n' "${COMPREPLY[@]}"
    """
    completion = SCRIPTS / "completions/modelfs.bash"
    done = run("bash", "-c", script, completion, *words, cwd=fixture("net.h5").parent)
    return sorted(done.stdout.split())


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        (["r"], ["rename", "rm"]),
        (["net_t"], ["net_tuned.h5"]),
        (["net.h5", "mnt", "-o", "ro,we"], ["ro,weights_only"]),
        (["ls", "-o", "e"], []),
        (["ls", "-o", "layout", "=", "s"], ["stored"]),
        (["cat", "net.h5", "h"], ["head/", "hidden/"]),
        (["cat", "-o", "layout", "=", "names", "net.h5", "head/"], ["head/bias", "head/kernel"]),
    ],
)
def test_bash_completes(run, words, offered):
    assert complete(run, *words) == offered


@pytest.mark.parametrize("command", COMMANDS)
def test_every_flag_is_completed_and_in_the_manual(modelfs, run, command):
    flags = re.findall(r"^  (?:-\w, )?(--[\w-]+)", modelfs(command, "--help").stdout, re.M)
    assert complete(run, command, "--") == sorted(flags)
    zsh = (SCRIPTS / "completions/modelfs.zsh").read_text()
    manual = (ROOT / "man/modelfs.1").read_text()
    for flag in flags:
        assert flag in zsh
        assert re.search(rf"^\..* {flag[1:]}\b", manual, re.M), flag


def test_every_command_is_completed(modelfs, run):
    assert re.findall(r"^  modelfs (\w+)", modelfs("--help").stdout, re.M) == COMMANDS
    zsh = (SCRIPTS / "completions/modelfs.zsh").read_text()
    for command in COMMANDS:
        assert command in complete(run, command)
        assert f"'{command}:" in zsh


@pytest.mark.parametrize("command", COMMANDS[2:])
def test_every_option_is_completed(modelfs, run, command):
    options = re.findall(r"^  -o ([a-z_]+)", modelfs(command, "--help").stdout, re.M)
    assert {word.partition("=")[0] for word in complete(run, command, "-o", "")} == set(options)


def test_zsh_completes(run, tmp_path):
    script = r"""
        zmodload zsh/zpty
        zpty shell zsh -f
        zpty -w shell "fpath=(${(q)1} \$fpath); autoload compinit; compinit -uD"
        zpty -w shell "modelfs() { [[ \$1 = ls ]] && command modelfs \$@ || print -r got:\$*: }"
        zpty -w shell $'modelfs ca\t--te\t-o weig\t net.h5 hea\tk\t'
        zpty -r shell output '*got:cat*:*'
        print -r -- $output
    """
    (tmp_path / "_modelfs").symlink_to(SCRIPTS / "completions/modelfs.zsh")
    done = run("zsh", "-fc", script, "zsh", tmp_path, cwd=fixture("net.h5").parent)
    assert "got:cat --text -o weights_only net.h5 head/kernel:" in done.stdout
