"""The zip archive around a .keras model: its variants, its damage, and how it is written again."""

import io
import struct
import zipfile

import h5py
import numpy as np
import pytest

from support.archives import WEIGHTS, members, pack, stored_range, unpack
from support.models import fixture, flip_bit
from support.settings import LONG
from support.tree import snapshot


@pytest.fixture
def wide(tmp_path, monkeypatch):
    """Zip64 in the directory too, as Python writes it for a model past 2 GiB."""
    with monkeypatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 10)
        return pack(tmp_path / "wide.keras", members(fixture("k3_func.keras")))


def test_every_packing_shows_one_tree(mount, tmp_path, wide):
    plain = fixture("k3_func.keras")
    folder = unpack(plain, tmp_path / "unpacked")
    expected = mount(plain).tree(folders=True, shapes=True)
    packings = [fixture("k3_func_deflated.keras"), fixture("k3_func_zip64.keras"), wide]
    for model in [*packings, folder, folder / "config.json", folder / WEIGHTS]:
        assert mount(model).tree(folders=True, shapes=True) == expected, model


def test_the_last_of_two_members_with_one_name_counts(copy_model, mount):
    model = copy_model("k3_seq.keras")
    config = members(model)["config.json"].replace(b'"dropout"', b'"appended"')
    with zipfile.ZipFile(model, "a") as archive, pytest.warns(UserWarning, match="Duplicate"):
        archive.writestr("config.json", config)
    with mount(model) as mnt:
        (mnt / "appended").rename(mnt / "again")
    assert b'"again"' in members(model)["config.json"]


def test_assets_are_shown_and_kept(copy_model, mount, tmp_path):
    model = copy_model("k3_assets.keras")
    path = "assets/layers/string_lookup/vocabulary.txt"
    vocabulary = members(model)[path]
    windows = {name.replace("/", "\\"): content for name, content in members(model).items()}
    for form in (unpack(model, tmp_path / "unpacked"), pack(tmp_path / "w.keras", windows), model):
        with mount(form) as mnt:
            (mnt / "words").rename(mnt / "colours")
            assert (mnt / ".modelfs/meta" / path).read_bytes() == vocabulary
    assert members(model)[path] == vocabulary


@pytest.mark.parametrize("name", ["k3_func", "k3_func_deflated", "k3_func_zip64", "wide"])
def test_an_edited_archive_is_sound(name, wide, copy_model, modelfs):
    model = wide if name == "wide" else copy_model(f"{name}.keras")

    def directory():
        with zipfile.ZipFile(model) as archive:
            return [
                (member.filename, member.compress_type, member.date_time, member.external_attr)
                for member in archive.infolist()
            ]

    before, listed = members(model), directory()
    modelfs("mv", model, "encoder", "first")
    after = members(model)
    assert directory() == listed
    assert after["config.json"] == before["config.json"].replace(b'"encoder"', b'"first"')
    assert after["metadata.json"] == before["metadata.json"]


@pytest.mark.parametrize("name", ["k3_seq.keras", "tf215_func.keras"])
def test_large_weights_keep_their_place_in_a_disk_block(name, tmp_path, modelfs):
    """Only then can a disk with reflinks share their blocks with the old file."""
    contents = members(fixture(name))
    image = io.BytesIO(contents[WEIGHTS])
    with h5py.File(image, "a") as file:
        file["extra"] = np.arange(300_000, dtype="int32")
    model = pack(tmp_path / name, {**contents, WEIGHTS: image.getvalue()})
    before, _ = stored_range(model, WEIGHTS)
    modelfs("mv", model, "dense", "a_longer_name")
    assert stored_range(model, WEIGHTS)[0] % 4096 == before % 4096
    with h5py.File(io.BytesIO(members(model)[WEIGHTS])) as file:
        assert np.array_equal(file["extra"], np.arange(300_000))


@pytest.mark.parametrize("size", [1 << 20] + [(1 << 32) + 1] * LONG)
def test_members_after_a_large_one_are_found(size, tmp_path, modelfs):
    model = tmp_path / "large.keras"
    with zipfile.ZipFile(model, "w") as archive:
        with archive.open("assets/large", "w", force_zip64=True) as member:
            for start in range(0, size, 1 << 24):
                member.write(bytes(min(1 << 24, size - start)))
        for name, content in members(fixture("k3_seq.keras")).items():
            archive.writestr(name, content)
    modelfs("mv", model, "dense", "first")
    with zipfile.ZipFile(model) as archive:
        assert archive.testzip() is None
        assert archive.getinfo("assets/large").file_size == size
        assert b'"first"' in archive.read("config.json")


def test_check_names_the_tensor_with_a_flipped_bit(copy_model, modelfs):
    model = copy_model("net.keras")
    kernel = modelfs("cat", model, "hidden/kernel", text=False).stdout
    offset = model.read_bytes().index(kernel) + 100
    flip_bit(model, offset)
    report = modelfs("check", model, status=1).stdout
    byte = offset - stored_range(model, WEIGHTS)[0]
    assert "hidden/kernel" in report
    assert f"{WEIGHTS} does not match its checksum, as if a bit had flipped in its byte {byte}" in (
        report
    )


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("member", ["metadata.json", "config.json", WEIGHTS])
@pytest.mark.parametrize("fraction", [0, 0.5])
def test_check_names_the_member_with_a_flipped_bit(method, member, fraction, tmp_path, modelfs):
    model = pack(tmp_path / "net.keras", members(fixture("net.keras")), method)
    offset, size = stored_range(model, member)
    # A deflate stream's lowest bit only marks its last block, and may change nothing.
    flip_bit(model, offset + int(size * fraction), 0x10)
    done = modelfs("check", model, status=1)
    damage = " does not match" if method == zipfile.ZIP_STORED else ": its compressed bytes are"
    assert member + damage in done.stdout + done.stderr


def test_an_edit_does_not_hide_damage(copy_model, modelfs):
    model = copy_model("net.keras")
    flip_bit(model, modelfs("cat", model, "head/kernel", text=False).stdout)
    before = snapshot(model)
    assert "an edit would hide that" in modelfs("mv", model, "head", "top", status=1).stderr
    assert snapshot(model) == before


@pytest.mark.parametrize("name", ["../up", "assets/../../up", "/etc/x", "assets\\..\\..\\x", "C:x"])
def test_a_name_that_leads_out_is_refused(name, tmp_path, modelfs):
    model = pack(tmp_path / "m.keras", {**members(fixture("k3_seq.keras")), name: b""})
    assert f"{name}: its name leads out of the archive" in modelfs("ls", model, status=2).stderr


@pytest.mark.parametrize(
    ("size", "status", "error"),
    [
        (1 << 30, 2, "over 100 times its size, like a zip bomb"),
        (10, 1, "assets/x: its compressed bytes"),
        (1 << 21, 1, "assets/x: its compressed bytes"),
    ],
)
def test_a_member_is_not_unpacked_past_a_limit_or_its_size(size, status, error, tmp_path, modelfs):
    contents = {**members(fixture("k3_seq.keras")), "assets/x": bytes(1 << 20)}
    model = pack(tmp_path / "m.keras", contents, zipfile.ZIP_DEFLATED)
    packed = bytearray(model.read_bytes())
    struct.pack_into("<I", packed, packed.rindex(b"PK\1\2") + 24, size)
    model.write_bytes(packed)
    done = modelfs("check", model, status=status)
    assert error in done.stdout + done.stderr


@pytest.mark.parametrize("appended", [False, True], ids=["concatenated", "appended"])
def test_what_surrounds_an_archive_survives_an_edit(appended, tmp_path, modelfs):
    before, after = b"PK\3\4 is how this preface begins", b"a signature"
    model = tmp_path / "m.keras"
    model.write_bytes(before * appended)
    with zipfile.ZipFile(model, "a") as archive:
        archive.comment = b"a comment"
        for name, content in members(fixture("k3_seq.keras")).items():
            info = zipfile.ZipInfo(name)
            info.comment, info.extra = name.encode(), b"ex\2\0hi"
            archive.writestr(info, content)
    model.write_bytes(before * (not appended) + model.read_bytes() + after)
    modelfs("mv", model, "dense", "first")
    assert b'"first"' in members(model)["config.json"]
    assert model.read_bytes().startswith(before)
    assert model.read_bytes().endswith(b"a comment" + after)
    with zipfile.ZipFile(model) as archive:
        for info in archive.infolist():
            assert (info.comment, info.extra) == (info.filename.encode(), b"ex\2\0hi")


def test_bytes_between_members_stop_an_edit(copy_model, modelfs):
    model = copy_model("k3_seq.keras")
    with zipfile.ZipFile(model, "a") as archive:
        archive.writestr("unlisted", "the directory forgets this member")
        archive.filelist.pop()
    before = snapshot(model)
    assert "belong to no member" in modelfs("mv", model, "dense", "first", status=1).stderr
    assert snapshot(model) == before


def test_near_misses_are_named(tmp_path, modelfs):
    def error(model):
        return modelfs("ls", model, status=2).stderr

    whole = members(fixture("k3_seq.keras"))
    failed = {name: content for name, content in whole.items() if name != WEIGHTS}
    assert f"it has no {WEIGHTS}" in error(pack(tmp_path / "failed.keras", failed))
    npz = pack(tmp_path / "npz.keras", {**failed, "model.weights.npz": b"PK"})
    assert "model.weights.npz are not read yet" in error(npz)
    assert "model.weights.npz are not read yet" in error(unpack(npz, tmp_path / "folder"))
    cut = tmp_path / "cut.keras"
    cut.write_bytes(fixture("k3_seq.keras").read_bytes()[:-100])
    assert "the archive is cut off" in error(cut)
    assert "a zip archive; unpack it" in error(pack(tmp_path / "z.keras", {"config.json": b"{}"}))


def test_a_config_of_another_kind_makes_no_model_of_a_folder(tmp_path, mount):
    folder = unpack(fixture("k3_seq.keras"), tmp_path / "run")
    (folder / "config.json").write_text('{"epochs": 3}')
    mnt = mount(folder)
    assert "dense/kernel" in mnt.tensors()
    assert not (mnt / ".modelfs/meta/config.json").exists()
