"""The recipe for a training run, on the output of a real Trainer while it is being written."""

import os

from support.mounts import wait_until


def test_a_run_is_followed_while_it_is_written(torch, mount, modelfs, run, tmp_path):
    output = tmp_path / "run"
    torch("trainer.start", output, steps=12, save_steps=3, keep=3, first_bad_step=9)
    output.mkdir(exist_ok=True)
    mnt = mount(output, "all")
    assert os.listdir(mnt) == []
    assert [torch("trainer.next_checkpoint") for _ in range(2)] == [3, 6]
    assert os.listdir(mnt) == ["checkpoint-3", "checkpoint-6"]
    assert {"model.safetensors", "optimizer.pt"} <= set(os.listdir(mnt / "checkpoint-3"))
    assert "config.json" not in os.listdir(mnt / "checkpoint-3")

    a, b = (mnt / f"checkpoint-{step}/model.safetensors" for step in (3, 6))
    assert f"{b}/classifier/weight differ" in run("diff", "-rq", a, b, status=1).stdout
    modelfs("check", "-o", "all", output, status=0)

    assert torch("trainer.next_checkpoint") == 9
    with (a / "classifier/weight").open("rb") as reader:
        assert torch("trainer.next_checkpoint") == 12
        assert os.listdir(mnt) == ["checkpoint-6", "checkpoint-9", "checkpoint-12"]
        assert len(reader.read()) == 2 * 8 * 4
    wait_until(lambda: not any("checkpoint-3" in target for target in mnt.descriptors()))
    assert torch("trainer.next_checkpoint") is None

    lines = modelfs("check", "-o", "all", output, status=1).stdout.splitlines()
    bad = [line for line in lines if line.startswith("nan\t")]
    assert bad[0] == (
        "nan\tcheckpoint-9/model.safetensors/classifier/weight\t"
        "1 NaN and 0 infinite of 16 values; the first is at [1,3]"
    )
    assert bad[-1].startswith("nan\tcheckpoint-12/")
