"""The tree as standard tools see it."""

import errno
import os
import pty
import stat

import h5py
import numpy as np
import pytest

from support import safetensors_files
from support.models import fixture
from support.tree import read_tree, snapshot

ONE = np.ones(1, "f4")


def test_diff_names_exactly_the_changed_tensors(mount, run):
    a, b = mount(fixture("net.h5"), "ro"), mount(fixture("net_tuned.h5"), "ro")
    assert run("diff", "-rq", a, b, status=1).stdout.splitlines() == [
        f"Files {a}/head/{name} and {b}/head/{name} differ" for name in ("bias", "kernel")
    ]


@pytest.mark.parametrize(
    "twin", ["net_savedmodel", "net.keras", "net.weights.h5", "net.safetensors"]
)
def test_one_network_is_one_tree_in_every_format(mount, run, twin):
    a, b = (mount(fixture(name), "ro", "weights_only") for name in ("net.h5", twin))
    assert len(a.tree()) == 10
    assert run("diff", "-r", a, b).stdout == ""


@pytest.mark.parametrize(
    ("other", "line"),
    [
        (np.zeros((3, 2), "f4"), "> w\tfloat32\t[3,2]"),
        (np.zeros((2, 3), "i4"), "> w\tint32\t[2,3]"),
    ],
)
def test_diff_sees_a_change_of_shape_or_type(mount, run, tmp_path, other, line):
    for name, array in (("a.h5", np.zeros((2, 3), "f4")), ("b.h5", other)):
        with h5py.File(tmp_path / name, "w") as file:
            file["w"] = array
    output = run("diff", "-r", mount(tmp_path / "a.h5"), mount(tmp_path / "b.h5"), status=1).stdout
    assert output.splitlines()[-3:] == ["< w\tfloat32\t[2,3]", "---", line]


def test_the_control_folder_is_reachable_but_not_listed(mount):
    mnt = mount(fixture("net.safetensors"), "ro")
    assert sorted(os.listdir(mnt)) == [".shapes", "conv", "head", "hidden", "norm"]
    assert set(os.listdir(mnt / ".modelfs")) == {
        *("info", "tensors.tsv", "collisions", "signatures", "pending", "log"),
        *("meta", "npy", "png", "stats", "text"),
    }


@pytest.mark.parametrize("name", ["tf215_func.h5", "tf215_table_asset", "generic.h5"])
def test_every_file_reports_its_exact_size(mount, name):
    mnt = mount(fixture(name), "ro")
    for root in (mnt.path, mnt / ".modelfs"):
        tree = read_tree(root, shapes=True)
        assert {path: (root / path).stat().st_size for path in tree} == {
            path: len(content) for path, content in tree.items()
        }


def test_the_table_and_the_extended_attributes_agree(mount):
    mnt = mount(fixture("net.h5"), "ro")
    key = "model_weights/conv/conv/kernel:0"
    lines = mnt.report("tensors.tsv").splitlines()
    assert lines[0] == "path\tdtype\tshape\tbytes\trole\tkey"
    assert lines[2] == f"conv/kernel\tfloat32\t[3,3,1,3]\t108\tweight\t{key}"
    assert lines[1:] == sorted(lines[1:])
    path = mnt / "conv/kernel"
    assert {name: os.getxattr(path, name).decode() for name in os.listxattr(path)} == {
        "user.modelfs.dtype": "float32",
        "user.modelfs.shape": "[3,3,1,3]",
        "user.modelfs.key": key,
    }
    for name, code in (("user.none", errno.ENODATA), ("security.selinux", errno.EOPNOTSUPP)):
        with pytest.raises(OSError, match=os.strerror(code)):
            os.getxattr(path, name)


def test_awkward_names_are_escaped(mount, tmp_path):
    shown = {
        "50%": "50%25",
        "a/b": "a%2Fb",
        "bell\a\x1b[31m": "bell%07%1B[31m",
        "c1\x9b": "c1%C2%9B",
        "w~2": "w%7E2",
        "w@": "w%40",
        "é ü": "é ü",
        "x..y": "x/%/y",
    }
    model = safetensors_files.write(tmp_path / "m", dict.fromkeys(shown, ONE))
    mnt = mount(model)
    assert sorted(mnt.tree()) == sorted(shown.values()) == list(mnt.tensors())


def test_names_that_would_pass_for_ours_or_leave_the_mount_are_escaped(mount, tmp_path):
    keys = [".", "..", ".modelfs/log", ".shapes", "../../up"]
    mnt = mount(safetensors_files.write(tmp_path / "m", dict.fromkeys(keys, ONE)), "layout=stored")
    assert sorted(mnt.tree()) == [
        "%2E",
        "%2E%2E",
        "%2E%2E@/%2E%2E/up",
        "%2Emodelfs/log",
        "%2Eshapes",
    ]


def test_long_names_are_cut_apart_and_can_still_move(mount, run, tmp_path):
    keys = ["é" * 200 + "a", "é" * 200 + "b"]
    model = safetensors_files.write(tmp_path / "m", dict.fromkeys(keys, ONE))
    with mount(model) as mnt:
        names = list(mnt.tree())
        assert len(names) == 2
        assert all(len(name.encode()) <= 255 and name.startswith("é" * 90) for name in names)
        run("mkdir", mnt / "sub")
        run("mv", *(mnt / name for name in names), mnt / "sub")
    assert sorted(safetensors_files.read_header(model)[0]) == [f"sub.{key}" for key in keys]


def test_a_tensor_that_is_also_a_scope_and_duplicates_get_marks(mount, tmp_path):
    arrays = [("w.slot", ONE * 0), ("w", ONE), ("w", ONE * 2), ("w", ONE * 3)]
    mnt = mount(safetensors_files.write(tmp_path / "m", arrays))
    assert mnt.tree() == {
        path: array.tobytes()
        for path, (_, array) in zip(["w@/slot", "w", "w~2", "w~3"], arrays, strict=True)
    }


def test_a_folder_named_like_an_npy_file_hides_no_tensor(mount, tmp_path):
    with h5py.File(tmp_path / "m.h5", "w") as file:
        file["a"], file["a.npy/b"] = ONE, ONE * 2
    npy = mount(tmp_path / "m.h5") / ".modelfs/npy"
    assert {path: np.load(npy / path)[0] for path in read_tree(npy)} == {
        "a.npy": 1,
        "a.npy@/b.npy": 2,
    }


@pytest.mark.parametrize("mode", ["rw", "edit"])
def test_a_large_tensor_reads_and_maps_at_any_offset(mount, run, tmp_path, mode):
    values = np.random.default_rng(1).random(800_001, "f4")
    model = safetensors_files.write(tmp_path / "m", {"odd": np.ones(3, "u1"), "w": values})
    path = mount(model, mode) / "w"
    assert path.stat().st_blksize >= 256 * 1024
    assert run("cat", path, text=False).stdout == values.tobytes()
    with path.open("rb") as file:
        for offset, size in ((1, 70_000), (4095, 2_000_000), (values.nbytes - 3, 100_000)):
            assert os.pread(file.fileno(), size, offset) == values.tobytes()[offset : offset + size]
    mapped = np.memmap(path, "f4", "r")
    assert np.array_equal(mapped, values)
    del mapped


def test_a_large_folder_lists_each_name_once(mount, tmp_path):
    names = [f"tensor_{number}" for number in range(5000)]
    mnt = mount(safetensors_files.write(tmp_path / "m", {f"all.{name}": ONE for name in names}))
    for _ in ("from the daemon", "from the kernel's cache"):
        assert sorted(os.listdir(mnt / "all")) == sorted(names)


def test_entries_carry_the_models_permissions(mount, copy_model):
    model = copy_model("net.safetensors")
    model.chmod(0o640)
    mnt = mount(model)
    assert [stat.S_IMODE((mnt / path).stat().st_mode) for path in ("head", "head/bias")] == [
        0o750,
        0o640,
    ]
    other = (mount(model, "uid=123", "gid=456", "umask=077") / "").stat()
    assert (other.st_uid, other.st_gid, stat.S_IMODE(other.st_mode)) == (123, 456, 0o700)


@pytest.mark.parametrize("name", ["net.h5", "net.keras", "net_savedmodel", "sharded"])
def test_reading_changes_no_byte_and_no_time(mount, copy_model, modelfs, name):
    model = copy_model(name)
    before = snapshot(model.parent)
    paths = [model.parent, *model.parent.rglob("*")]
    for path in paths:
        os.utime(path, (1_000_000_000, 1_000_000_000))

    def times():
        return [(p.stat().st_atime_ns, p.stat().st_mtime_ns, p.stat().st_ctime_ns) for p in paths]

    untouched = times()
    with mount(model) as mnt:
        assert mnt.tree()
    modelfs("check", model)
    assert times() == untouched
    assert snapshot(model.parent) == before


def test_mounting_reads_no_tensor(mount, tmp_path):
    header = safetensors_files.header_of(safetensors_files.member("w", 0, 1 << 36))
    mnt = mount(safetensors_files.write_raw(tmp_path / "m", header, 1 << 36))
    assert (mnt / "w").stat().st_size == 1 << 36
    with open(f"/proc/{mnt.daemon.pid}/io") as counters:
        assert int(counters.readline().split()[1]) < 10_000_000


@pytest.mark.usefixtures("fuse")
def test_the_summary_goes_only_to_a_terminal(modelfs, copy_model, tmp_path):
    model = copy_model("tf215_dup_custom")
    assert modelfs(model, "quiet/new", cwd=tmp_path).stdout == ""
    assert (tmp_path / "quiet/new/twin/w~2").exists()

    master, terminal = pty.openpty()
    modelfs(model, "mnt", cwd=tmp_path, stdout=terminal)
    os.close(terminal)
    with open(master, "rb", buffering=0) as screen:
        shown = screen.read(200)
    assert shown == b"4 tensors, 80 B. 1 name collision: see mnt/.modelfs/collisions\r\n"
