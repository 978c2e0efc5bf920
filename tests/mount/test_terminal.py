"""A mount explains itself on its caller's terminal, and Ctrl-C there stops a commit."""

import contextlib
import os
import pty
import re
import signal
import subprocess
import termios

import numpy as np
import pytest

from support import safetensors_files
from support.mounts import Mount
from support.settings import PATIENCE
from support.terminal import on_terminal, read_all
from support.tree import snapshot


@pytest.fixture
def model(copy_model):
    return copy_model("net.safetensors")


@pytest.fixture
def told(run):
    """told(mnt, script) runs a script on a terminal, and gives the lines that modelfs put there."""

    def call(mnt, script, **options):
        options.update(cwd=mnt, stderr=subprocess.STDOUT, status=None)
        shown = on_terminal(run, "bash", "-c", script, **options).stdout
        return [line for line in shown.split("\n") if line.startswith("modelfs: ")]

    return call


@pytest.mark.parametrize(
    ("options", "script", "reason"),
    [
        ([], "mv norm/beta norm/gamma", "mv never replaces a tensor"),
        ([], "mv head head~", "like an editor's backup"),
        ([], "rm head/bias", "mount with -o edit"),
        ([], "mkdir a~2", "marks are never stored"),
        ([], "ln -s head link", "no links or special files"),
        ([], "cp head/bias norm/beta", "mount with -o edit"),
        (["edit"], "touch notes.txt", "a model holds no other files"),
        (["edit"], "truncate -s 4 head/bias", "but 4 were written"),
        (["edit"], "cp head/kernel head/bias", "but the source is float32 [5,2]"),
        (["edit"], "echo x > head/bias", "but 2 were written"),
        (["edit"], "rm -r */; sync .", "no tensors left"),
    ],
)
def test_a_refusal_shows_once_as_in_the_log(mount, modelfs, model, told, options, script, reason):
    mnt = mount(model, *options)
    (line,) = told(mnt, script)
    assert line.startswith("modelfs: refused: ")
    assert reason in line
    assert line.removeprefix("modelfs: ") in mnt.log().splitlines()
    modelfs("umount", "--discard", mnt)


def test_a_hint_shows_beside_its_refusal(mount, copy_model, told):
    note, refusal = told(mount(copy_model("net.h5"), "edit"), "rm head/bias")
    assert note.startswith("modelfs: note: to overwrite head/bias, use cp")
    assert refusal.startswith("modelfs: refused: rm head/bias: ")


def test_a_warning_shows_and_the_edit_is_made(mount, copy_model, told):
    mnt = mount(copy_model("tf114_ckpt_adam"))
    (line,) = told(mnt, "mv conv2d_0/kernel conv2d_0/w")
    assert line.startswith("modelfs: warning: ")
    assert line.removeprefix("modelfs: ") in mnt.log().splitlines()
    assert "conv2d_0/w" in mnt.tensors()


def test_a_process_that_keeps_writing_is_one_command(mount, model, told):
    script = """
        echo x > head/bias
        for i in 1 2 3 4 5; do sleep 0.5; printf 12345678 > head/bias; done
        echo x > head/bias
    """
    assert len(told(mount(model, "edit"), script)) == 1


def test_a_command_with_many_refusals_gets_a_few_lines(mount, model, told):
    mnt = mount(model)
    lines = told(mnt, "rm -r */")
    assert lines[4:] == [f"modelfs: the rest is in {mnt}/.modelfs/log"]
    assert mnt.log().count("refused: rm") == 10


@pytest.mark.parametrize(
    "script",
    [
        "touch head/.bias.swp head/.bias.swx head/4913 head/bias~ 'head/#bias#'",
        "ln -s user@host 'head/.#bias'; mv head/bias head/bias~",
        "vim.tiny -N -u NONE -i NONE -e '+set backup' '+%s/}/ }/' +wq .modelfs/meta/metadata.json",
        "ls -l absent head; cp -a norm/beta norm/gamma",
    ],
)
def test_routine_probes_stay_silent(mount, model, told, script):
    assert told(mount(model, "edit"), script) == []


def test_only_a_terminal_on_standard_error_is_written_to(mount, model, told, tmp_path):
    assert told(mount(model), f"rm head/bias 2>{tmp_path}/errors") == []
    assert "modelfs" not in (tmp_path / "errors").read_text()


def test_quiet_leaves_the_reason_to_the_log(mount, model, told):
    mnt = mount(model, "quiet")
    assert told(mnt, "rm head/bias") == []
    assert mnt.log().startswith("refused: rm head/bias: ")


def test_another_user_is_told_nothing(mount, model, told):
    if os.geteuid() != 0:
        pytest.skip("changing the user needs root")
    model.chmod(0o666)
    mnt = mount(model, "allow_other")
    assert told(mnt, "setpriv --reuid=65534 --clear-groups rm head/bias") == []
    assert mnt.log().startswith("refused: rm head/bias: ")


def test_names_cannot_drive_the_terminal(mount, model, told):
    (line,) = told(mount(model), r"mv head $'\e]0;title\a' ")
    assert "%1B]0;title%07" in line
    assert line.isprintable()


def test_a_stopped_terminal_does_not_stop_the_mount(mount, model, run):
    mnt = mount(model)
    ours, theirs = pty.openpty()
    with open(ours, "rb"), open(theirs, "wb") as terminal:
        termios.tcflow(terminal, termios.TCOOFF)
        script = "exit(unlink('head/bias') ? 0 : 3)"  # perl itself prints nothing
        run("perl", "-e", script, cwd=mnt, stderr=terminal, status=3, timeout=20)
    assert mnt.log().startswith("refused: rm head/bias: ")


@pytest.fixture
def slow_mount(fuse, modelfs, tmp_path):
    """Mounts a model whose first copy and first sync each take over a second."""
    if os.geteuid() != 0:
        pytest.skip("only root can mount under a tracer, which disarms the setuid of fusermount3")
    model = safetensors_files.write(tmp_path / "m", {"a": np.ones(4)})
    wrapper = ["env", "ASAN_OPTIONS=detect_leaks=0"]  # LeakSanitizer cannot run under a tracer
    wrapper += ["strace", "-f", "--seccomp-bpf", "-o", tmp_path / "trace"]
    wrapper += ["--trace=copy_file_range,fsync", "--inject=all:delay_exit=1100ms:when=1"]
    (tmp_path / "mnt").mkdir()
    with contextlib.ExitStack() as stack:

        def start(*options):
            mnt = Mount(modelfs, model, tmp_path / "mnt", options, wrapper)
            stack.callback(mnt.close)
            return mnt

        yield start


@contextlib.contextmanager
def showing_progress(*command, cwd):
    """Starts a command on a terminal of its own, and waits until a bar is drawn there."""
    ours, theirs = pty.openpty()
    with open(ours, "r+b", buffering=0) as screen:
        process = subprocess.Popen(
            ["setsid", "--ctty", "env", "--default-signal=INT", "TERM=xterm", *command],
            **dict.fromkeys(["stdin", "stdout", "stderr"], theirs),
            cwd=cwd,
        )
        os.close(theirs)
        with process:
            assert re.match(rb"\r\033\[KSaving \[", screen.read(4096))
            yield process, screen


def test_a_slow_rename_shows_progress_and_names_the_faster_ways(slow_mount):
    mnt = slow_mount()
    with showing_progress("mv", "a", "b", cwd=mnt) as (process, screen):
        process.send_signal(signal.SIGWINCH)
        shown = read_all(screen)
    assert process.returncode == 0
    assert re.search(r"\r\033\[Kmodelfs: note: .*-o edit .*-o inplace .*\n\Z", shown)
    assert mnt.log() == "renamed a to b\n"


def test_ctrl_c_stops_a_rename_and_the_next_one_works(slow_mount, run):
    mnt = slow_mount()
    before = snapshot(mnt.model)
    with showing_progress("mv", "a", "b", cwd=mnt) as (process, screen):
        screen.write(b"\3")
        assert process.wait(PATIENCE) == -signal.SIGINT
    assert snapshot(mnt.model) == before
    assert not list(mnt.model.parent.glob(".modelfs-*"))
    assert list(mnt.tensors()) == ["a"]
    run("mv", mnt / "a", mnt / "b")


def test_ctrl_c_stops_a_sync_and_keeps_the_edits(slow_mount, run, modelfs):
    mnt = slow_mount("edit")
    before = snapshot(mnt.model)
    run("mv", mnt / "a", mnt / "b")
    with showing_progress("sync", ".", cwd=mnt) as (process, screen):
        screen.write(b"\3")
        assert process.wait(PATIENCE) == -signal.SIGINT
    assert snapshot(mnt.model) == before
    assert mnt.report("pending") == "rename\ta\tb\n"
    modelfs("umount", "--discard", mnt)
