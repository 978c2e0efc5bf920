"""Other people's models, against what each format's own reader finds in them."""

import hashlib
from urllib.parse import unquote

import pytest

from support.models import public_models

OBJECT_GRAPH = "_CHECKPOINTABLE_OBJECT_GRAPH"


def check_tensor(path, row, expected):
    shape = "null" if expected["shape"] == "null" else f"[{expected['shape']}]"
    assert row["shape"] == shape
    assert row["dtype"] == expected["dtype"] or expected["dtype"] == "other"
    assert path.stat().st_size == int(row["bytes"])
    if expected["dtype"] != "string" and expected["nbytes"] != "-":
        assert row["bytes"] == expected["nbytes"]
    if expected["sha256"] not in ("-", "unreadable"):
        assert hashlib.sha256(path.read_bytes()).hexdigest() == expected["sha256"]


@pytest.mark.parametrize("layout", ["names", "stored"])
@pytest.mark.parametrize("model", public_models())
def test_a_public_model_matches_its_table(mount, model, layout):
    mnt = mount(model.path, f"layout={layout}", "ro")
    expected = model.expected()
    if layout == "names":
        expected.pop(OBJECT_GRAPH, None)
    rows = {unquote(row["key"]): row for row in mnt.tensors().values()}
    inodes = {key: (mnt / row["path"]).stat().st_ino for key, row in rows.items()}

    assert expected.keys() <= rows.keys()
    # The table lists hard links to one dataset once.
    assert set(inodes.values()) == {inodes[key] for key in expected}
    for key, tensor in expected.items():
        check_tensor(mnt / rows[key]["path"], rows[key], tensor)
