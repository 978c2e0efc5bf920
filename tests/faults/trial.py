"""Makes one edit again and again, each time with a fault, and judges what is left on disk."""

import contextlib
import os
import re
import shutil
from dataclasses import dataclass, field
from typing import NamedTuple

import pytest

from support import models, mounts
from support.judge import JudgeError
from support.settings import BUILD
from support.tree import read_tree

OUR_PREFIX = ".modelfs-"
WORK_FOLDERS = ".modelfs-copy-*"  # of output=, which only the next such copy removes
KILLED = 128 + 9
# The frameworks are slow, and many faults leave the same bytes.
LOADED = {}


class Call(NamedTuple):
    """A line of inject's trace. Paths are within the model's folder; the last is what changes."""

    fault: str
    caller: str
    name: str
    paths: tuple

    def __str__(self):
        return f"{self.fault} at the {self.caller}'s {self.name}({', '.join(self.paths)})"


@dataclass
class Outcome:
    calls: list = field(default_factory=list)
    status: int = 0
    complaint: str = ""

    def struck(self):
        return next((call for call in self.calls if call.fault != "none"), None)


def is_ours(path):
    return OUR_PREFIX in path


def is_switch(call):
    return call.name in ("renameat", "unlinkat") and not is_ours(call.paths[-1])


def switches(calls):
    """The numbers of the calls that change what a reader of the model finds."""
    return [number for number, call in enumerate(calls, 1) if is_switch(call)]


def live_writes(calls):
    """The numbers of the calls that change a file of the model where it lies."""
    return [
        number
        for number, call in enumerate(calls, 1)
        if call.name in ("pwrite64", "fallocate", "ftruncate")
        if not is_ours(call.paths[0]) and not call.paths[0].endswith(" (deleted)")
    ]


def leftovers(folder):
    return sorted(filter(is_ours, read_tree(folder, folders=True)))


def visible(folder):
    return {path: content for path, content in read_tree(folder).items() if not is_ours(path)}


def copy_state(source, target, *ignored):
    """Like cp -r, this keeps neither times nor inodes."""
    ignore = shutil.ignore_patterns(*ignored)
    shutil.copytree(source, target, ignore=ignore, copy_function=shutil.copy, dirs_exist_ok=True)
    return target


def shown(mnt):
    documents = read_tree(mnt / ".modelfs/meta")
    for name in ("attributes", "values.json"):  # which are those on disk, whatever is held
        documents.pop(name, None)
    if "metadata.json" in documents:  # and so is the count of a split GGUF model's tensors
        documents["metadata.json"] = re.sub(
            rb'tensors.count": \d+', b"", documents["metadata.json"]
        )
    return mnt.tree(shapes=True), documents


def sync(mnt):
    fd = os.open(mnt, os.O_RDONLY)
    try:
        os.fsync(fd)
    finally:
        os.close(fd)


class Trial:
    """One case in one folder. `old` and `new` are copies of the folder around a sound edit."""

    def __init__(self, case, modelfs, judge, top):
        self.case = case
        self.modelfs = modelfs
        self.top = top
        self.folder = top / "disk"
        self.model = self.folder / case.format.sample
        self._judge = judge
        self._trace = top / "trace"
        self._verdicts = {}

        self.old = models.copy(
            models.fixture(case.format.sample), top / "old" / case.format.sample
        ).parent
        self.reset()
        self.sound = self.edit()
        assert self.sound.status == 0, self.sound.complaint
        self.new = self.keep("new")

    def changes(self):
        """The numbers of the sound edit's calls that change what a reader of the model finds."""
        calls = self.sound.calls
        return sorted(switches(calls) + (live_writes(calls) if self.case.edit.patches else []))

    def remove(self, pattern):
        for path in list(self.folder.glob(pattern)):
            (shutil.rmtree if path.is_dir() else os.remove)(path)

    def reset(self, state=None):
        self.remove("*")
        copy_state(state or self.old, self.folder)

    def keep(self, name, *ignored):
        shutil.rmtree(self.top / name, ignore_errors=True)
        return copy_state(self.folder, self.top / name, *ignored)

    def _injector(self, fault, number):
        return [BUILD / "tests/faults/inject", self.folder, self._trace, fault, str(number)]

    @contextlib.contextmanager
    def _tracing(self):
        outcome = Outcome()
        self._trace.touch()
        yield outcome
        lines = [line.split("\t") for line in self._trace.read_text().splitlines()]
        outcome.calls = [Call(*line[:3], tuple(line[3:])) for line in lines]
        self._trace.unlink()

    def command(self, *arguments, fault="none", number=0):
        with self._tracing() as outcome:
            injector = self._injector(fault, number)
            done = self.modelfs.run(*injector, self.modelfs.path, *arguments, status=None)
        outcome.status, outcome.complaint = done.returncode, done.stderr + done.stdout
        return outcome

    @contextlib.contextmanager
    def mounted(self, *options, fault="none", number=0):
        (self.top / "mnt").mkdir(exist_ok=True)
        injector = self._injector(fault, number)
        mnt = mounts.Mount(self.modelfs, self.model, self.top / "mnt", options, injector)
        try:
            yield mnt
        finally:
            mnt.close()

    def edit(self, fault="none", number=0, afterwards=None):
        """`afterwards(mnt, outcome)` looks at a mount that has outlived the fault."""
        edit = self.case.edit
        if edit.command:
            return self.command(*edit.words(self.model), fault=fault, number=number)
        with self.mounted(*edit.mount_options(), fault=fault, number=number) as mnt:
            if edit.is_held:
                edit.change(mnt)
            with self._tracing() as outcome:
                try:
                    (sync if edit.is_held else edit.change)(mnt)
                except OSError as error:
                    outcome.status = error.errno
            if fault == "kill":
                outcome.status = KILLED
                mounts.detach(mnt.path)
                mnt.unmount(KILLED if outcome.struck() else 0)
            else:
                outcome.complaint = mnt.log()
                if afterwards:
                    afterwards(mnt, outcome)
        return outcome

    def discard(self, mnt, _outcome):
        self.modelfs("umount", "--discard", mnt)

    def _meaning(self, folder):
        """What the real loader finds there, and what modelfs does."""
        key = frozenset(visible(folder).items())
        if key not in LOADED:
            function, *more = self.case.format.loader
            model = folder / self.case.format.sample
            LOADED[key] = (
                self._judge(function, model, *more),
                self.modelfs("ls", "--stats", model).stdout,
                self.modelfs("check", model, status=None).stdout.count("\t"),
            )
        return LOADED[key]

    def _age(self, folder):
        meaning, old, new = map(self._meaning, (folder, self.old, self.new))
        assert old != new
        assert meaning in (old, new), "the model is neither old nor new"
        return "old" if meaning == old else "new"

    def verdict(self):
        """Whether the folder is "old", "new" or "interrupted". Proves that it can be mended."""
        tree = read_tree(self.folder)
        # A note differs from run to run by the inodes in it.
        key = frozenset(
            (path, content.endswith(b"end\n") if path.endswith(".intent") else content)
            for path, content in tree.items()
        )
        if key not in self._verdicts:
            self._verdicts[key] = self._examine(self.keep("examined", WORK_FOLDERS))
        return self._verdicts[key]

    def _examine(self, folder):
        model = folder / self.case.format.sample
        report = self.modelfs("check", model, status=None)
        if report.stdout.startswith("interrupted\t"):
            assert report.returncode == 1
            assert f"complete it with: modelfs check --fix {model}" in report.stdout
            if self.case.edit.patches:
                self._check_nothing_loads(folder)
            else:
                self._check_each_file_is_whole(folder)
            verdict, mended = "interrupted", "new"
        else:
            verdict = mended = self._age(folder)
        if leftovers(folder):
            self.modelfs("check", "--fix", model, status=None)
            assert (self._age(folder), leftovers(folder)) == (mended, [])
        return verdict

    def _check_each_file_is_whole(self, folder):
        old, new = visible(self.old), visible(self.new)
        for path, content in visible(folder).items():
            assert content in (old.get(path), new.get(path)), f"{path} is neither old nor new"

    def _check_nothing_loads(self, folder):
        function, *more = self.case.format.loader
        model = folder / self.case.format.sample
        with pytest.raises(JudgeError):
            self._judge(function, model, *more)
        listing = self.modelfs("ls", "--stats", model, status=None)
        assert (listing.stdout, "check --fix" in listing.stderr) == ("", True)

    def count_states(self):
        return len(self._verdicts)
