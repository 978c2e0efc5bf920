"""Damaged and hostile HDF5 files cost a tensor or get a refusal, and never more."""

import os
import signal
import zlib
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest

from support.binary import has_ended
from support.models import fixture
from support.settings import LONG

from .common import assert_unreadable, random, read_at


@pytest.fixture
def model(tmp_path):
    return tmp_path / "model.h5"


def patch(path, offset, new):
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(new)


@pytest.mark.parametrize("fraction", [0.003, 0.1, 0.5, 0.999])
def test_a_cut_off_file_is_named_as_such(model, modelfs, fraction):
    whole = fixture("generic.h5").read_bytes()
    model.write_bytes(whole[: int(len(whole) * fraction)])
    assert "cut off" in modelfs("ls", model, status=2).stderr


@pytest.mark.parametrize("name", ["generic.h5", "generic_links.h5", "tf24_seq.h5"])
@pytest.mark.parametrize("seed", range(400 if LONG else 5))
def test_altered_bytes_never_kill_a_command(model, modelfs, name, seed):
    rng = np.random.default_rng(seed)
    content = np.fromfile(fixture(name), "u1")
    in_use = np.flatnonzero(content)
    count = 1 + seed % 12
    content[rng.choice(in_use, count) + rng.integers(-3, 1, count)] = rng.integers(256, size=count)
    content.tofile(model)
    # libhdf5 may crash its worker, so sanitizers report to standard error, which a worker lacks.
    options = "exitcode=99:halt_on_error=1:allocator_may_return_null=1"
    env = {"ASAN_OPTIONS": options, "UBSAN_OPTIONS": options}
    for command in ["check"], ["rename", "s/$/_/"]:
        done = modelfs(command[0], model, *command[1:], status=None, env=env)
        assert done.returncode in (0, 1, 2), done.stderr
        assert done.returncode < 2 or done.stderr.startswith("modelfs: ")


@pytest.mark.parametrize(
    ("how", "reason"),
    [
        ({"fletcher32": True}, "chunk 2: its Fletcher-32 checksum does not match"),
        ({"compression": "gzip"}, "chunk 2: its gzip data is damaged"),
    ],
)
def test_a_damaged_chunk_fails_only_the_reads_that_need_it(model, mount, modelfs, how, reason):
    values = random((4, 1 << 18))
    with h5py.File(model, "w") as file:
        data = file.create_dataset("w", data=values, chunks=(1, 1 << 18), **how)
        chunk = data.id.get_chunk_info(2)
    modelfs("check", model)
    patch(model, chunk.byte_offset + chunk.size - 3, b"no")
    mnt = mount(model)
    assert read_at(mnt / "w", 3 << 20, 64) == values[3, :16].tobytes()
    assert_unreadable(mnt, "w", reason)
    assert modelfs("check", model, status=1).stdout.count(reason) == 1


def test_a_damaged_header_costs_one_tensor(model, mount):
    with h5py.File(model, "w") as file:
        file["bad"], file["good"] = random(3), random(3)
        address = h5py.h5o.get_info(file["bad"].id).addr
    patch(model, address, b"\xff" * 8)
    mnt = mount(model)
    assert_unreadable(mnt, "bad", "libhdf5")
    assert (mnt / "good").read_bytes() == random(3).tobytes()


def test_a_tensor_on_which_the_library_hangs_fails_and_the_next_read_works(model, mount):
    with h5py.File(model, "w") as file:
        file["words"] = "text"
        file.create_dataset("packed", data=random(50), compression="lzf")
    # Free space of size 0 in a global heap is a step that never advances.
    patch(model, model.read_bytes().index(b"GCOL") + 16, bytes(16))
    mnt = mount(model)
    assert_unreadable(mnt, "words", "libhdf5")
    assert (mnt / "packed").read_bytes() == random(50).tobytes()


def test_killed_workers_are_replaced_and_none_outlives_the_daemon(mount):
    mnt = mount(fixture("generic.h5"))
    (first,) = mnt.workers()
    os.kill(first, signal.SIGKILL)
    assert has_ended(first, 60)
    assert (mnt / "vlen_strings").read_bytes() == b"one\nthree\n"
    (second,) = mnt.workers()
    mnt.kill()
    assert has_ended(second, 60)


def test_a_stuck_decoder_holds_up_nothing_else(model, mount):
    with h5py.File(model, "w") as file:
        for name in "ab":
            file.create_dataset(name, data=random(50), compression="lzf")
        file["words"] = "text"
    mnt = mount(model)
    quick = mnt.workers()
    (mnt / "a").read_bytes()
    (slow,) = set(mnt.workers()) - set(quick)
    os.kill(slow, signal.SIGSTOP)
    with ThreadPoolExecutor() as pool:
        try:
            reading = pool.submit((mnt / "b").read_bytes)
            assert [entry.stat().st_size for entry in sorted(mnt.path.glob("[a-z]*"))] == [
                200,
                200,
                5,
            ]
            assert not reading.done()
        finally:
            os.kill(slow, signal.SIGCONT)
        assert reading.result() == random(50).tobytes()


def test_a_huge_declared_shape_is_served_lazily(model, mount, modelfs):
    with h5py.File(model, "w") as file:
        file.create_dataset("flat", (1 << 50,), "u1", fillvalue=7)
        file.create_dataset("tiled", (1 << 25, 1 << 25), "u1", chunks=(64, 64))[-1, -1] = 9
        file.create_dataset("words", (1 << 40,), h5py.string_dtype(), chunks=(64,))
        file.create_dataset("endless", (1 << 31, 1 << 31), "f8", chunks=(1, 1))
    mnt = mount(model)
    assert read_at(mnt / "flat", 1 << 49, 3) == b"\7\7\7"
    assert read_at(mnt / "tiled", (1 << 50) - 2, 9) == b"\0\x09"
    assert_unreadable(mnt, "words", "it declares far more strings than the file can hold")
    assert_unreadable(mnt, "endless", "its shape has more elements than a file can hold")
    assert modelfs("check", model, status=1).stdout.count("can be read only in parts") == 2


def test_a_shape_past_its_own_maximum_is_damage(model, modelfs):
    with h5py.File(model, "w") as file:
        file.create_dataset("w", (0x1234,), "u1", chunks=(16,))
    patch(model, model.read_bytes().index((0x1234).to_bytes(8, "little")) + 3, b"\1")
    assert "max" in modelfs("cat", model, "w", status=None).stderr  # in our words or libhdf5's


def test_chunk_bombs_are_refused(model, mount):
    bomb = zlib.compress(bytes(20 << 20))
    with h5py.File(model, "w") as file:
        for name, length, filter in [
            ("swelling", 100, "gzip"),
            ("shrinking", 21 << 20, "gzip"),
            ("huge", 3 << 30, "gzip"),
            ("huge_lzf", 1 << 29, "lzf"),
        ]:
            data = file.create_dataset(name, (length,), "u1", chunks=(length,), compression=filter)
            data.id.write_direct_chunk((0,), bomb)
    mnt = mount(model)
    for name in "swelling", "shrinking":
        assert_unreadable(mnt, name, f"{name}: chunk 0: its stored bytes do not fit its shape")
    assert_unreadable(mnt, "huge", "past the limit of 1024 MiB")
    assert_unreadable(mnt, "huge_lzf", "past the limit of 256 MiB")


def test_groups_nested_past_the_limit_are_refused(model, modelfs):
    with h5py.File(model, "w") as file:
        file["g/" * 255 + "w"] = 1
    modelfs("ls", model)
    with h5py.File(model, "w") as file:
        file["g/" * 256 + "w"] = 1
    assert "past the limit of 256 components" in modelfs("ls", model, status=2).stderr


def test_groups_that_double_at_each_level_are_listed_once(model, mount):
    with h5py.File(model, "w") as file:
        group = file
        for _ in range(60):
            group["b"] = below = group.create_group("a")
            group = below
        group["w"] = 1
    assert list(mount(model).tensors()) == ["a/" * 60 + "w"]
