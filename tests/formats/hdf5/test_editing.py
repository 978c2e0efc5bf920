"""Each edit of a plain HDF5 file does what it says, and h5py finds nothing else changed."""

import os

import h5py
import numpy as np
import pytest

from .common import describe, little_endian, random

BULK = 400_000  # bytes in the tensor whose space is to be given back
KINDS = [{}, {"libver": "latest", "track_order": True}, {"userblock_size": 1024}]


def make_model(path, **options):
    """A file with some of everything that an edit could lose."""
    with h5py.File(path, "w", **options) as file:
        file["bulk"] = random(BULK // 4)
        file["g/w"] = random((3, 4))
        file["g/inner/big_endian"] = random(5, ">f8")
        file["g/inner/hard"] = file["g/w"]
        file.create_dataset("g/packed", data=random((9, 7)), chunks=(4, 3), compression="gzip")
        file.create_dataset("g/lzf", data=np.zeros(99), compression="lzf", maxshape=(None,))
        file.create_dataset("words", data=["one", "three"], dtype=h5py.string_dtype())
        file.create_dataset("unwritten", (4,), "f4", fillvalue=1.5)
        file.create_dataset("outside", (4,), "f4", external=[("absent.raw", 0, 16)])
        file["elsewhere"] = h5py.ExternalLink("absent.h5", "/w")
        file["soft"] = h5py.SoftLink("/g/inner/big_endian")
        file["g/near"] = h5py.SoftLink("inner/big_endian")
        file["type"] = np.dtype("i2")
        file.create_dataset("typed", data=[1, 2], dtype=file["type"])
        file.create_group("empty")
        for item in file, file["g"], file["g/w"]:
            item.attrs.update(text="caf\xe9", names=[b"a", b"bc"], numbers=[1.5, 2.5], none=[])
            item.attrs.update({f"n{number}": number for number in range(10, 0, -1)})
    with open(path, "r+b") as file:
        file.write(b"#" * options.get("userblock_size", 0))
    return path


@pytest.fixture
def model(tmp_path):
    return make_model(tmp_path / "model.h5")


def moved(description, old, new):
    def place(path):
        return new + path[len(old) :] if f"{path}/".startswith(f"{old}/") else path

    return {place(path): item for path, item in description.items()}


def without(description, *paths):
    return {path: item for path, item in description.items() if path not in paths}


@pytest.mark.parametrize("options", KINDS, ids=str)
def test_moving_a_group_takes_soft_links_along(tmp_path, mount, run, options):
    model = make_model(tmp_path / "model.h5", **options)
    wanted = moved(describe(model), "g/inner", "empty/caf\xe9")
    wanted["soft"] = wanted["g/near"] = (None, "/empty/caf\xe9/big_endian")
    mnt = mount(model)
    run("mv", mnt / "g/inner", mnt / "empty/caf\xe9")
    assert describe(model) == wanted
    assert os.path.samefile(mnt / "soft", mnt / "empty/caf\xe9/big_endian")


def test_a_link_follows_its_target_out_of_a_group_that_is_removed(model, mount, run):
    with mount(model, "edit") as mnt:
        run("sh", "-c", "mv g/inner/* . && rmdir g/inner", cwd=mnt)
    with h5py.File(model, "r") as file:
        assert file["soft"] == file["g/near"] == file["big_endian"]


def test_a_relative_link_goes_on_leading_where_it_did(model, modelfs):
    for old, new, link, target in [
        ("g", "h", "h/near", "inner/big_endian"),
        ("h/inner", "h/core", "h/near", "core/big_endian"),
        ("h/near", "near", "near", "h/core/big_endian"),
        ("near", "empty/near", "empty/near", "/h/core/big_endian"),
    ]:
        modelfs("mv", model, old, new)
        assert describe(model)[link] == (None, target)


@pytest.mark.parametrize("path", ["elsewhere", "outside", "words", "g/inner/hard"])
def test_any_link_can_be_moved(model, modelfs, path):
    wanted = moved(describe(model), path, "empty/new")
    modelfs("mv", model, path, "empty/new")
    assert describe(model) == wanted


def test_what_this_library_cannot_open_survives_edits(copy_model, modelfs, tf219):
    model = copy_model("generic_latest.h5")
    wanted = without(moved(tf219("hdf5.values", model), "gzip_shuffle", "moved"), "half")
    modelfs("mv", model, "gzip_shuffle", "moved")
    modelfs("rm", model, "half")
    assert tf219("hdf5.values", model) == wanted


def test_held_moves_can_swap_names_and_leave_contents_behind(model, mount, run):
    before = describe(model)
    with mount(model, "edit") as mnt:
        for old, new in ("bulk", "t"), ("typed", "bulk"), ("t", "typed"), ("g", "h"):
            run("mv", mnt / old, mnt / new)
        run("mkdir", mnt / "g")
        run("mv", mnt / "h/packed", mnt / "g")
    after = describe(model)
    assert (after["bulk"], after["typed"]) == (before["typed"], before["bulk"])
    assert (after["g/packed"], after["h"]) == (before["g/packed"], before["g"])
    assert after["g"]["attributes"] == [] and "h/packed" not in after


def test_an_empty_folder_is_saved(model, mount):
    wanted = describe(model)
    wanted["new"] = wanted["new/%"] = wanted.pop("empty")
    with mount(model, "edit") as mnt:
        (mnt / "new/%25").mkdir(parents=True)
        (mnt / "empty").rmdir()
    assert describe(model) == wanted


@pytest.mark.parametrize("options", KINDS, ids=str)
def test_removal_gives_the_space_back_and_keeps_all_else(tmp_path, modelfs, options):
    model = make_model(tmp_path / "model.h5", **options)
    wanted, size = without(describe(model), "bulk"), model.stat().st_size
    modelfs("rm", model, "bulk")
    assert list(describe(model).items()) == list(wanted.items())
    assert model.stat().st_size < size - 0.95 * BULK


def test_removing_one_hard_link_keeps_the_values(model, modelfs):
    wanted = without(describe(model), "g/w")
    wanted["g/inner/hard"]["links"] = 1
    modelfs("rm", model, "g/w")
    assert describe(model) == wanted


@pytest.mark.parametrize("path", ["g/w", "g/inner/hard"])
def test_a_hard_link_made_again_still_shares_its_inode(model, mount, path):
    mnt = mount(model, "edit")
    new = (mnt / path).read_bytes()[::-1]
    (mnt / path).unlink()
    (mnt / path).write_bytes(new)
    assert (mnt / "g/w").samefile(mnt / "g/inner/hard")
    assert (mnt / "g/w").read_bytes() == (mnt / "g/inner/hard").read_bytes() == new


def test_a_commit_updates_the_count_of_links(model, mount, run):
    mnt = mount(model, "edit")
    assert (mnt / "g/inner/hard").stat().st_nlink == 2
    (mnt / "g/w").unlink()
    run("sync", mnt)
    assert (mnt / "g/inner/hard").stat().st_nlink == 1


def test_removal_keeps_references_valid(tmp_path, modelfs):
    model = tmp_path / "model.h5"
    with h5py.File(model, "w") as file:
        file["bulk"], file["w"], file["axis"] = random(BULK // 4), random(3), [1, 2, 3]
        file["w"].dims[0].attach_scale(file["axis"])
        file["pointers"] = np.array([file["w"].ref], h5py.ref_dtype)
    modelfs("rm", model, "bulk")
    assert random(BULK // 4)[5000:5010].tobytes() not in model.read_bytes()
    with h5py.File(model, "r") as file:
        assert sorted(file) == ["axis", "pointers", "w"]
        assert file[file["pointers"][0]] == file["w"]
        assert file["w"].dims[0][0] == file["axis"]


@pytest.mark.parametrize("also_remove", [False, True])
def test_overwriting_keeps_layout_and_byte_order(model, mount, also_remove):
    with h5py.File(model, "r+") as file:
        compact = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        compact.set_layout(h5py.h5d.COMPACT)
        file.create_dataset("compact", data=random(4, ">i2"), dcpl=compact)
        file.create_dataset("tiles", (3, 500, 300), ">c8", chunks=(2, 300, 70), fletcher32=True)
        file["scalar"] = 2.5
        paths = [
            "g/w",
            "g/inner/big_endian",
            "g/packed",
            "g/lzf",
            "unwritten",
            "compact",
            "tiles",
            "scalar",
        ]
        new = {path: random(file[path].shape, file[path].dtype, seed=1) for path in paths}
        storage = {path: (file[path].dtype, file[path].chunks) for path in paths}
    with mount(model, "edit") as mnt:
        for path, values in new.items():
            (mnt / path).write_bytes(little_endian(values))
        if also_remove:
            (mnt / "bulk").unlink()
    with h5py.File(model, "r") as file:
        for path, values in new.items():
            assert np.array_equal(file[path], values), path
            assert (file[path].dtype, file[path].chunks) == storage[path]
        assert file["g/inner/hard"] == file["g/w"]


def test_new_tensors_have_the_types_that_h5py_gives(model, mount):
    codes = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]
    new = {f"t{index}": random((2, 3), code) for index, code in enumerate(codes)}
    new.update(scalar=np.float32(2), nothing=np.zeros((0, 2)), long=random((700, 1000)))
    with mount(model, "edit") as mnt:
        for name, values in new.items():
            np.save(mnt / f".modelfs/npy/g/{name}.npy", values)
    with h5py.File(model, "r") as file:
        for name, values in new.items():
            assert file["g"][name].dtype == values.dtype
            assert np.array_equal(file["g"][name], values), name


@pytest.mark.parametrize(
    ("new", "reason"),
    [
        ("a%2Fb", "a name in HDF5 cannot hold '/' or NUL"),
        ("%2E", "a name in HDF5 cannot be empty or '.'"),
        ("%", "a name in HDF5 cannot be empty or '.'"),
        ("type", "type: the file already has something there"),
        ("type/w", "HDF5 needs type to be a group"),
        ("typed@/w", "HDF5 needs typed to be a group"),
    ],
)
def test_a_name_that_hdf5_cannot_take_is_refused(model, modelfs, new, reason):
    before = model.read_bytes()
    assert reason in modelfs("rename", model, f"s|^bulk$|{new}|", status=1).stderr
    assert model.read_bytes() == before
    assert os.listdir(model.parent) == [model.name]


def test_a_group_does_not_move_past_its_other_hard_link(model, modelfs):
    with h5py.File(model, "r+") as file:
        file["m"] = file["g"]
    assert (
        "m is a second hard link to the group g" in modelfs("mv", model, "g", "z", status=1).stderr
    )
    modelfs("rm", model, "m")
    modelfs("mv", model, "g", "z")
    assert "z/w" in describe(model)


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("outside", "its values are in external storage"),
        ("pointers", "it holds references to objects"),
    ],
)
def test_what_holds_no_values_is_not_overwritten(model, mount, run, tmp_path, path, reason):
    with h5py.File(model, "r+") as file:
        file["pointers"] = np.array([file["bulk"].ref], h5py.ref_dtype)
    before = model.read_bytes()
    with mount(model, "edit") as mnt:
        (tmp_path / "new").write_bytes(bytes((mnt / path).stat().st_size))
        run("cp", tmp_path / "new", mnt / path, status=1)
        assert reason in mnt.log()
    assert model.read_bytes() == before


def test_values_that_a_filter_would_round_are_refused(model, mount, modelfs):
    with h5py.File(model, "r+") as file:
        file.create_dataset("rounded", data=random(50), scaleoffset=1)
    before = model.read_bytes()
    mnt = mount(model, "edit")
    (mnt / "rounded").write_bytes(random(50, seed=1).tobytes())
    assert "rounded: its type or its filter loses" in modelfs("umount", mnt, status=1).stderr
    modelfs("umount", "--discard", mnt)
    assert model.read_bytes() == before
