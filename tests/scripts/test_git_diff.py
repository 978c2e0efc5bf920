"""The git diff driver, in a real repository."""

import shutil

import pytest

from support.models import fixture
from support.settings import ROOT


@pytest.fixture
def git(tmp_path, modelfs):
    """Runs a command in a new repository, with a home of its own and the driver on its PATH."""
    env = {
        "HOME": str(tmp_path / "home"),
        "XDG_CONFIG_HOME": "",
        "GIT_CONFIG_NOSYSTEM": "1",
        "PATH": f"{ROOT / 'mount-scripts'}:{modelfs.env['PATH']}",
    }
    (tmp_path / "home").mkdir()
    (tmp_path / "home/.gitconfig").write_text("[user]\nname = Test\nemail = test@example.org\n")
    (tmp_path / "repo").mkdir()

    def run(*command):
        return modelfs.run(*command, cwd=tmp_path / "repo", env=env).stdout

    run("git", "init", "-q")
    return run


def commit(git):
    git("git", "add", "-A")
    git("git", "commit", "-qm", "A model")


@pytest.mark.parametrize("scope", [[], ["--global"]])
def test_diff_and_log_show_the_changed_tensors(scope, git, tmp_path):
    model = tmp_path / "repo/-my net.h5"
    git("modelfs-git-diff", "--install", *scope)
    shutil.copyfile(fixture("net.h5"), model)
    commit(git)
    shutil.copyfile(fixture("net_tuned.h5"), model)
    report = git("git", "diff").splitlines()
    assert report[0] == "modelfs diff a/-my net.h5 b/-my net.h5"
    assert [line.split()[:2] for line in report[1:3]] == [
        ["changed", "head/bias"],
        ["changed", "head/kernel"],
    ]
    commit(git)
    rows = [
        line.split("\t")[0]
        for line in git("git", "log", "-p", "-1").splitlines()
        if "\tfloat32" in line
    ]
    changed = [row for row in rows if row[0] in "+-"]
    assert changed == ["-head/bias", "-head/kernel", "+head/bias", "+head/kernel"]


def test_new_removed_and_unreadable_files_do_not_stop_git(git, tmp_path):
    model = tmp_path / "repo/net.safetensors"
    for _ in range(2):
        git("modelfs-git-diff", "--install")
    assert (tmp_path / "repo/.git/info/attributes").read_text().count("safetensors") == 1
    shutil.copyfile(fixture("net.safetensors"), model)
    git("git", "add", "-A")
    assert "+total: 10 tensors" in git("git", "diff", "--cached")
    commit(git)
    model.unlink()
    assert "-total: 10 tensors" in git("git", "diff")
    model.write_text("<!DOCTYPE html><html></html>")
    assert "HTML" in git("git", "diff")
    commit(git)
    assert "+not readable as a model" in git("git", "log", "-p")
