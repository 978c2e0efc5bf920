"""Which model a file or a folder is taken for, where more than one answer fits."""

import io
import shutil
import tarfile
import zipfile

import h5py
import pytest

from support.models import fixture


def tar(flavour, member="net.h5"):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w", format=flavour) as file:
        file.add(fixture("net.h5"), member)
    return content.getvalue()


def tar_without_magic():
    content = bytearray(tar(tarfile.USTAR_FORMAT))
    content[257:265] = bytes(8)
    content[148:156] = b" " * 8
    content[148:155] = b"%06o\0" % sum(content[:512])
    return bytes(content)


def zip_with_member_at_512():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as file:
        file.write(fixture("net.h5"), "x" * (512 - 30))
    return content.getvalue()


def after_header(header):
    return header.ljust(512, b"0") + fixture("net.h5").read_bytes()


ARCHIVES = [
    ("a tar archive", lambda: tar(tarfile.USTAR_FORMAT)),
    ("a tar archive", lambda: tar(tarfile.GNU_FORMAT)),
    ("a tar archive", lambda: tar(tarfile.GNU_FORMAT, "GGUF.h5")),
    ("a tar archive", tar_without_magic),
    ("a zip archive", zip_with_member_at_512),
    ("a cpio archive", lambda: after_header(b"070701")),
    ("an ar archive", lambda: after_header(b"!<arch>\n")),
]


@pytest.mark.parametrize(("kind", "make"), ARCHIVES)
def test_an_archive_does_not_pass_for_its_first_member(modelfs, tmp_path, kind, make):
    content = make()
    assert content[512:516] == b"\x89HDF"
    (tmp_path / "model.h5").write_bytes(content)
    assert f"is {kind}; unpack" in modelfs("mv", tmp_path, "head", "top", status=2).stderr
    assert (tmp_path / "model.h5").read_bytes() == content


@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_a_user_block_may_hold_an_archive(modelfs, tmp_path, libver):
    path = tmp_path / "model.h5"
    with h5py.File(path, "w", userblock_size=512, libver=libver) as file:
        file["w"] = [1]
    with path.open("r+b") as file:
        file.write(b"\x1f\x8b")
    assert modelfs("ls", path).stdout == "w\n"


def test_a_hugging_face_folder_opens_as_transformers_would_open_it(modelfs, tmp_path):
    shutil.copy(fixture("dtypes.safetensors"), tmp_path / "model.safetensors")
    shutil.copy(fixture("net.h5"), tmp_path / "tf_model.h5")
    shutil.copy(fixture("tf215_seq.h5"), tmp_path / "other.h5")
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    for name in ("model.safetensors", "tf_model.h5"):
        assert modelfs("ls", tmp_path).stdout == modelfs("ls", tmp_path / name).stdout
        (tmp_path / name).unlink()


def test_help_and_errors_name_every_format(modelfs, tmp_path):
    rows = dict(line.split("\t") for line in modelfs("--formats").stdout.splitlines())
    assert rows["HDF5"] == ".h5 .hdf5"
    for text in (modelfs("--help").stdout, modelfs("ls", tmp_path, status=2).stderr):
        assert [name for name in rows if name not in text] == []
