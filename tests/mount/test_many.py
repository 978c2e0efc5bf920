"""A folder of models in one mount."""

import errno
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support import models, safetensors_files
from support.models import fixture
from support.mounts import Mount, wait_until
from support.terminal import on_terminal
from support.tree import read_tree, snapshot

MORE_THAN_STAY_OPEN = 12


def save(path, value, **more):
    """Saves as careful programs do, so that a model that is replaced gets a new file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    arrays = {"layer.w": np.full(4, value, "f4"), "layer.b": np.zeros(2, "f4"), **more}
    safetensors_files.write(path.with_name(".new"), arrays).rename(path)
    return path


def value_of(model, path="layer/w"):
    return np.frombuffer((model / path).read_bytes(), "f4")[0]


def errno_of(function, *arguments):
    with pytest.raises(OSError) as caught:
        function(*arguments)
    return caught.value.errno


def open_files(mnt):
    return [path for path in mnt.descriptors() if ".safetensors" in path or ".h5" in path]


@pytest.fixture
def top(tmp_path):
    (tmp_path / "top").mkdir()
    return tmp_path / "top"


@pytest.fixture
def pair(top):
    save(top / "a.safetensors", 1)
    save(top / "old/b.safetensors", 2)
    return top


@pytest.fixture
def crowd(top):
    """Entering all that are in `others` closes any model that was entered before."""
    for number in range(MORE_THAN_STAY_OPEN):
        save(top / f"others/{number}.safetensors", number)
    return top


def test_each_kind_of_model_has_its_name_and_its_own_tree(top, mount):
    places = {
        "net.h5": "net.h5",
        "net.keras": "net.keras",
        "net.pt": "net.pt",
        "net.npz": "net.npz",
        "net_savedmodel": "net_savedmodel",
        "k3_sharded.weights.json": "k3_sharded.weights.json",
        "sharded": "sharded/model.safetensors",
        "sharded_bin": "sharded_bin/pytorch_model.bin",
    }
    for name in [*places, "llama_split", "tf114_ckpt_adam"]:
        models.copy(fixture(name), top / name)
    (first,) = (top / "llama_split").glob("*-00001-of-*.gguf")
    places["llama_split"] = f"llama_split/{first.name.partition('-00001')[0]}.gguf"
    (index,) = (top / "tf114_ckpt_adam").glob("*.index")
    places["tf114_ckpt_adam"] = f"tf114_ckpt_adam/{index.stem}"
    (top / "notes.txt").write_text("epoch 3 was best\n")
    (top / "tokens.bin").write_bytes(bytes(range(256)))

    mnt = mount(top)
    assert sorted(os.listdir(mnt)) == sorted(places)
    for name, place in places.items():
        if name != place:
            assert os.listdir(mnt / name) == [os.path.basename(place)]
        with mount(top / name, "ro") as alone:
            assert read_tree(mnt / place, shapes=True) == alone.tree(shapes=True)
            assert (mnt / place / ".modelfs/tensors.tsv").read_text() == alone.report("tensors.tsv")


def test_no_model_hides_another(top, mount):
    models.copy(fixture("net_savedmodel"), top / "export")
    save(top / "export/extra/a.safetensors", 1)
    models.copy(fixture("sharded"), top / "both")
    save(top / "both/model.safetensors", 2)
    shutil.unpack_archive(fixture("net.keras"), top / "unpacked", "zip")
    mnt = mount(top, "all")
    assert os.listdir(mnt / "export") == ["export", "extra"]
    assert os.listdir(mnt / "both") == ["model.safetensors", "model.safetensors.index.json"]
    for place in ("export/export", "unpacked"):
        assert (mnt / place / "head/bias").is_file()


def test_listing_is_in_numeric_order_and_opens_nothing(top, mount, run):
    for step in (1000, 50, 500):
        save(top / f"step-{step}.safetensors", step)
    (top / "empty").mkdir()
    (top / "latest").symlink_to("step-1000.safetensors")
    (top / "loop").symlink_to(".")
    mnt = mount(top, "all", at=top / "mnt")
    steps = [f"step-{step}.safetensors" for step in (50, 500, 1000)]
    assert os.listdir(mnt) == ["empty", "latest", *steps]
    run("ls", "-la", mnt)
    assert open_files(mnt) == []
    assert value_of(mnt / "latest") == 1000
    run("ln", "-sf", "step-50.safetensors", top / "latest")
    assert value_of(mnt / "latest") == 50


def test_models_share_no_inode_numbers(pair, mount, run):
    mnt = mount(pair, "all")
    numbers = run("find", mnt, "-printf", "%i\\n").stdout.split()
    assert len(set(numbers)) == len(numbers) == 12
    differences = run("diff", "-rq", mnt / "a.safetensors", mnt / "old/b.safetensors", status=1)
    assert differences.stdout.count("differ") == 1


@pytest.mark.parametrize("content", [b"", b"no model at all", None], ids=["empty", "junk", "cut"])
def test_a_damaged_model_fails_alone_and_can_be_mended(pair, mount, content):
    whole = fixture("net.h5").read_bytes()
    (pair / "bad.h5").write_bytes(whole[:1000] if content is None else content)
    mnt = mount(pair, "all")
    assert "bad.h5" in os.listdir(mnt)
    assert errno_of(os.listdir, mnt / "bad.h5") == errno.EIO
    assert errno_of(os.stat, mnt / "bad.h5/head") == errno.EIO
    assert mnt.log().startswith(f"bad.h5: failed: cannot open {pair}/bad.h5: ")
    assert value_of(mnt / "a.safetensors") == 1
    (pair / "bad.h5").write_bytes(whole)
    assert "head" in os.listdir(mnt / "bad.h5")


def test_the_cause_of_eio_reaches_the_terminal(pair, mount, run):
    (pair / "bad.h5").write_text("version https://git-lfs.github.com/spec/v1\n")
    mnt = mount(pair, "all")
    done = on_terminal(run, "ls", mnt / "bad.h5", stderr=subprocess.STDOUT, status=2)
    assert "git lfs pull" in done.stdout


@pytest.mark.parametrize("is_closed", [False, True])
def test_a_model_that_is_replaced_opens_afresh(crowd, mount, is_closed):
    path = save(crowd / "a.safetensors", 1)
    mnt = mount(crowd, "all")
    model = mnt / "a.safetensors"
    assert value_of(model) == 1
    for value in (2, 3):
        if is_closed:
            read_tree(mnt / "others")
            assert str(path) not in open_files(mnt)
        if value == 2:
            save(path, value)
        else:  # in place, and with the same size and time
            before = path.stat()
            path.write_bytes(save(crowd / ".other", value).read_bytes())
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert value_of(model) == value


def test_a_reader_keeps_the_model_that_it_opened(pair, mount):
    mnt = mount(pair, "all")
    with (mnt / "a.safetensors/layer/w").open("rb", buffering=0) as reader:
        save(pair / "a.safetensors", 5)
        assert value_of(mnt / "a.safetensors") == 5
        assert reader.read() == np.full(4, 1, "f4").tobytes()


def test_a_shard_that_arrives_late_is_noticed(top, mount):
    models.copy(fixture("sharded"), top / "m")
    shard = min((top / "m").glob("*.safetensors"))
    shard.rename(top / ".away")
    mnt = mount(top, "all")
    partial = read_tree(mnt / "m/model.safetensors")
    (top / ".away").rename(shard)
    assert partial.keys() < read_tree(mnt / "m/model.safetensors").keys()


def test_deleted_and_idle_models_are_closed_unasked(pair, mount):
    mnt = mount(pair, "all")
    mnt.tree()
    assert errno_of(os.unlink, mnt / "a.safetensors/layer/b") == errno.EPERM
    shutil.rmtree(pair / "old")
    wait_until(lambda: not any("old" in path for path in mnt.descriptors()))
    assert not (mnt / "old").exists()
    wait_until(lambda: open_files(mnt) == [])
    assert (mnt / "a.safetensors/.modelfs/log").read_text().startswith("refused: rm layer/b")


def test_a_shell_inside_a_model_outlasts_its_closing(crowd, mount, run):
    save(crowd / "a.safetensors", 1)
    mnt = mount(crowd, "all")
    script = f"find {mnt}/others >/dev/null && mv w v && find {mnt}/others >/dev/null && ls"
    assert run("sh", "-c", script, cwd=mnt / "a.safetensors/layer").stdout == "b\nv\n"


def test_edited_models_that_are_closed_show_no_old_numbers(crowd, mount):
    mnt = mount(crowd, "all")
    entered = [mnt / f"others/{number}.safetensors" for number in range(MORE_THAN_STAY_OPEN)]
    for model in entered:
        (model / "layer/w").rename(model / "a")
    assert len(open_files(mnt)) < MORE_THAN_STAY_OPEN
    assert [value_of(model, "a") for model in entered] == list(range(MORE_THAN_STAY_OPEN))


def test_nothing_leaves_its_model(pair, mount, run):
    before = snapshot(pair)
    with mount(pair, "all", "edit") as mnt:
        a, b = mnt / "a.safetensors", mnt / "old/b.safetensors"
        for command in (
            ["mv", a, mnt / "c.safetensors"],
            ["mv", a, b],
            ["mv", mnt / "old", mnt / "new"],
            ["mv", a / "layer", b / "other"],
            ["mv", a / "layer", mnt],
            ["rmdir", a],
            ["mkdir", mnt / "new"],
            ["touch", mnt / "old/new"],
            ["ln", "-s", "x", mnt / "link"],
        ):
            assert "Operation not permitted" in run(*command, status=1).stderr, command
        assert "a.safetensors: refused: mv layer: nothing moves out of its model" in mnt.log()
    assert snapshot(pair) == before


def test_each_model_commits_by_itself(pair, mount, modelfs, run):
    def renamed():
        paths = modelfs("ls", "-o", "all", pair).stdout.split()
        return [path for path in paths if "/layer/" not in path and path.endswith("/w")]

    with mount(pair, "all", "edit") as mnt:
        a, b = mnt / "a.safetensors", mnt / "old/b.safetensors"
        for model in (a, b):
            run("mv", model / "layer", model / "one")
        assert renamed() == []
        assert "holds edits" in modelfs("rm", pair / "a.safetensors", "layer/b", status=1).stderr
        run("sync", a)
        assert renamed() == ["a.safetensors/one/w"]
        run("mv", a / "one", a / "two")
        run("sync", mnt / "old")
        assert renamed() == ["a.safetensors/one/w", "old/b.safetensors/one/w"]
        run("mv", b / "one", b / "two")
    assert renamed() == ["a.safetensors/two/w", "old/b.safetensors/two/w"]


def test_the_cure_for_a_collision_names_the_place(top, mount, run):
    models.copy(fixture("tf215_dup_custom"), top / "my export")
    mnt = mount(top, "all")
    report = mnt / "my export/.modelfs/collisions"
    run("sh", "-c", report.read_text().partition("cure it with: ")[2])
    assert report.read_text() == ""


def test_held_edits_outlast_a_crowd(crowd, mount, modelfs):
    with mount(crowd, "all", "edit") as mnt:
        for model in (mnt / "others").iterdir():
            (model / "layer").rename(model / "new")
    assert "layer" not in modelfs("ls", crowd).stdout


def test_a_model_that_cannot_be_saved_stays_and_stops_no_other(pair, mount, modelfs, run):
    mnt = mount(pair, "all", "edit")
    a, b = mnt / "a.safetensors", mnt / "old/b.safetensors"
    for model in (b, a):
        run("mv", model / "layer", model / "new")
    shutil.rmtree(pair / "old")
    assert os.listdir(mnt / "old") == ["b.safetensors"]
    assert value_of(b, "new/w") == 2
    assert "old/b.safetensors" in modelfs("umount", mnt, status=1).stderr
    assert "new/w" in modelfs("ls", pair / "a.safetensors").stdout
    run("mv", a / "new", a / "dropped")
    modelfs("umount", "--discard", mnt)
    mnt.unmount()
    assert "new/w" in modelfs("ls", pair / "a.safetensors").stdout


def test_cp_between_two_models_carries_the_type(top, mount, modelfs, run):
    save(top / "a.safetensors", 1, grid=np.arange(8, dtype="i2").reshape(2, 4))
    models.copy(fixture("net.pt"), top / "net.pt")
    with mount(top, "all", "edit") as mnt:
        a = mnt / "a.safetensors"
        run("cp", a / "grid", mnt / "net.pt/grid")
        run("cp", a / "grid", a / "layer/w", status=1)
        assert "it is float32" in mnt.log()
    assert modelfs("ls", "-l", top / "net.pt", "grid").stdout.split()[:2] == ["int16", "[2,4]"]


def test_too_many_held_models_are_refused_and_nothing_is_lost(crowd, fuse, modelfs, tmp_path):
    (tmp_path / "mnt").mkdir()
    limit = ["prlimit", "--nofile=96"]
    with Mount(modelfs, crowd, tmp_path / "mnt", ["all", "edit"], wrapper=limit) as mnt:
        entered = sorted((mnt / "others").iterdir())
        for model in entered[:8]:
            (model / "layer").rename(model / "new")
        assert errno_of(os.listdir, entered[8]) == errno.EMFILE
        assert f"sync {mnt}" in mnt.log()
        modelfs.run("sync", mnt)
        (entered[8] / "layer").rename(entered[8] / "new")
    mnt.close()
    assert modelfs("ls", crowd).stdout.count("/new/w") == 9


@pytest.mark.parametrize(
    ("options", "cause"),
    [("allow_other", "allow_other does not go"), ("all,output=new", "copies one model")],
)
def test_options_that_need_one_model(crowd, fuse, modelfs, tmp_path, options, cause):
    assert cause in modelfs(crowd, tmp_path / "mnt", "-o", options, status=2).stderr
    assert not (tmp_path / "mnt").exists()


def test_a_mount_cannot_cover_its_own_models(pair, fuse, modelfs):
    assert "would hide the models" in modelfs(pair, pair, "-o", "all", status=2).stderr


def test_readers_editors_and_a_saver_together(crowd, mount):
    models.copy(fixture("net.h5"), crowd / "net.h5")
    save(crowd / "live.safetensors", 0)
    mnt = mount(crowd, "all")

    def read():
        for number in list(range(MORE_THAN_STAY_OPEN)) * 4:
            assert value_of(mnt / f"others/{number}.safetensors") == number
            assert "net.h5" in os.listdir(mnt)
            assert len((mnt / "net.h5/conv/bias").read_bytes()) > 0

    def rename():
        for old, new in [("head", "top"), ("top", "head")] * 4:
            (mnt / "net.h5" / old).rename(mnt / "net.h5" / new)

    def replace():
        for value in range(1, 30):
            save(crowd / "live.safetensors", value)
            assert value_of(mnt / "live.safetensors") == value

    with ThreadPoolExecutor(5) as pool:
        for job in [pool.submit(work) for work in (read, read, read, rename, replace)]:
            job.result()
