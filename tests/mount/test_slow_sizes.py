"""A size that takes a pass over the data delays only the program that asks for it."""

import os
import signal
import subprocess

import h5py
import numpy as np
import pytest


@pytest.mark.parametrize(
    ("command", "printed"),
    [
        ("stat -c%s words", "8\n"),
        ("cat words", "one\ntwo\n"),
        ("cat .modelfs/text/words", "one\ntwo\n"),
        ("cut -f4 .modelfs/tensors.tsv", "bytes\n4\n8\n"),
        ("grep -o seven .modelfs/meta/attributes", "seven\n"),
    ],
)
def test_the_mount_answers_while_a_size_is_measured(mount, run, tmp_path, command, printed):
    with h5py.File(tmp_path / "m.h5", "w") as file:
        file["w"] = np.frombuffer(b"abcd", "u1")
        file["words"] = ["one", "two"]
        file.attrs["note"] = "seven"
    mnt = mount(tmp_path / "m.h5")
    (worker,) = mnt.workers()  # it reads the strings and the attributes
    os.kill(worker, signal.SIGSTOP)
    try:
        asker = subprocess.Popen(command.split(), cwd=mnt, stdout=subprocess.PIPE, text=True)
        with pytest.raises(subprocess.TimeoutExpired):
            asker.wait(0.2)
        others = run("sh", "-c", "ls; ls .modelfs/meta; cat w", cwd=mnt, timeout=10)
        assert others.stdout == "w\nwords\nattributes\nabcd"
    finally:
        os.kill(worker, signal.SIGCONT)
    assert asker.communicate()[0] == printed
