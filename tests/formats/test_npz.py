"""NumPy's archives, judged by NumPy."""

import io
import zipfile

import numpy as np
import pytest

from support.archives import members, pack, stored_range
from support.models import fixture, flip_bit
from support.settings import LONG


def arrays(path):
    with np.load(path) as archive:
        return {key: archive[key].tolist() for key in archive.files}


def npy(values):
    out = io.BytesIO()
    np.save(out, values)
    return out.getvalue()


def test_arrays_that_are_not_numbers(mount):
    mnt = mount(fixture("layouts.npz"))
    dtypes = {path: row["dtype"] for path, row in mnt.tensors().items()}
    assert [dtypes[path] for path in ("text", "record", "date", "objects")] == [
        *("string", "compound", "opaque", "opaque")
    ]
    assert (mnt / "text").read_text() == "ab\nü\n"
    assert (mnt / "raw").read_text() == "ab\n\n"
    assert (mnt / "date").read_bytes() == np.datetime64("2020-01-02").tobytes()


@pytest.mark.parametrize(
    ("old", "new", "key"),
    [
        ("a", "x", "x/b.c"),
        ("a/b/c", "a/b/kernel", "a/b.kernel"),
        ("a/b", "a/deeper/b", "a/deeper/b.c"),
    ],
)
def test_a_rename_keeps_the_separators(tmp_path, modelfs, old, new, key):
    np.savez(tmp_path / "m.npz", **{"a/b.c": 1, "p/q/r": 2})
    modelfs("mv", tmp_path / "m.npz", old, new)
    assert arrays(tmp_path / "m.npz") == {key: 1, "p/q/r": 2}


@pytest.mark.parametrize("name", ["net_slashes_deflated.npz", "net_zip64_streamed.npz"])
def test_every_edit_in_other_packings(copy_model, mount, name):
    model = copy_model(name)
    separator = "/" if "slashes" in name else "."
    expected = {key.replace("conv", "erste_lage_ü"): value for key, value in arrays(model).items()}
    expected |= {f"head{separator}bias": [1, 2], f"head{separator}scale": 3}
    del expected[f"norm{separator}bias"]
    with mount(model, "edit") as mnt:
        (mnt / "conv").rename(mnt / "erste_lage_ü")
        (mnt / "norm/bias").unlink()
        np.array([1, 2], "f4").tofile(mnt / "head/bias")
        np.save(mnt / ".modelfs/npy/head/scale.npy", 3)
    assert arrays(model) == expected


def test_an_overwrite_keeps_the_order_and_all_other_members(copy_model, mount):
    model = copy_model("layouts.npz")
    values = (np.arange(24).reshape(2, 3, 4) * (2 + 3j)).astype("c8")
    with mount(model, "edit") as mnt:
        values.tofile(mnt / "big_complex_fortran")
        with pytest.raises(PermissionError):
            (mnt / "objects").write_bytes((mnt / "objects").read_bytes())
    changed = {"big_complex_fortran.npy": npy(np.asfortranarray(values.astype(">c8")))}
    assert members(model) == members(fixture("layouts.npz")) | changed


def test_a_name_that_another_member_would_hide_is_refused(tmp_path, modelfs):
    model = pack(tmp_path / "m.npz", {"a.npy": npy(1), "README": b"text"})
    assert "would give the member README" in modelfs("mv", model, "a", "README", status=1).stderr


def test_two_members_of_one_name_are_a_collision(tmp_path, modelfs):
    model = pack(tmp_path / "m.npz", {"w.npy": npy(1)})
    with zipfile.ZipFile(model, "a") as archive, pytest.warns(UserWarning, match="Duplicate"):
        archive.writestr("w.npy", npy(2))
    assert "numpy.load gives only the last" in modelfs("check", model, status=1).stdout
    modelfs("mv", model, "w", "old")
    assert arrays(model) == {"old": 1, "w": 2}


def test_listing_inflates_nothing_to_disk(modelfs, tmp_path):
    model = fixture("net_slashes_deflated.npz")
    nowhere = {"TMPDIR": str(tmp_path / "absent")}
    assert "head/bias" in modelfs("ls", model, env=nowhere).stdout
    assert "working file" in modelfs("cat", model, "head/bias", env=nowhere, status=2).stderr


def test_check_names_the_array_with_a_flipped_bit(copy_model, modelfs):
    model = copy_model("net.npz")
    flip_bit(model, modelfs("cat", model, "head/weight", text=False).stdout)
    assert "checksum\thead/weight\t" in modelfs("check", model, status=1).stdout


def test_an_array_shorter_than_its_header_says(tmp_path, modelfs):
    model = pack(tmp_path / "m.npz", {"w.npy": npy(np.ones(4))[:-1]})
    assert "w.npy: its elements reach past" in modelfs("ls", model, status=2).stderr


def test_a_zipped_folder_with_one_array_is_no_model(tmp_path, modelfs):
    packed = pack(tmp_path / "run.zip", {"mean.npy": npy(1), "a.txt": b"", "b.txt": b""})
    assert "a zip archive; unpack it" in modelfs("ls", packed, status=2).stderr


@pytest.mark.parametrize("count", [2] + [65_536] * LONG)
def test_other_members_are_kept_however_many(tmp_path, modelfs, count):
    others = {f"{number}.txt": b"" for number in range(count)}
    model = pack(tmp_path / "m.npz", {"w.npy": npy(1), **others, "last.npy": npy(2)})
    modelfs("mv", model, "w", "first")
    with np.load(model) as archive:
        assert (len(archive.files), archive["first"], archive["last"]) == (count + 2, 1, 2)


class SparseFile(io.FileIO):
    def write(self, content):
        if len(content) < 1 << 20:
            return super().write(content)
        self.seek(len(content), io.SEEK_CUR)
        return len(content)


@pytest.mark.parametrize("size", [1 << 21] + [(1 << 32) + (1 << 21)] * LONG)
def test_a_large_array_moves_by_whole_blocks_and_others_follow_it(tmp_path, modelfs, size):
    model = tmp_path / "m.npz"
    with SparseFile(model, "w") as file:
        np.savez(file, zeros=np.zeros(size, "u1"), last=np.arange(3))
    before, stored = stored_range(model, "zeros.npy")
    modelfs("rename", model, "s,^,all/,")
    assert stored_range(model, "all.zeros.npy") == (before + 4096, stored)
    with np.load(model) as archive:
        assert archive["all.last"].tolist() == [0, 1, 2]
    modelfs("check", model)
