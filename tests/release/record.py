"""usage: record.py CHECKOUT. Records what a built release prints, for test_interface.py.

CHECKOUT has that release's fixtures and its build/ folder. The result goes to COMMIT.jsonl here.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

TWINS = ["net.h5", "net.keras", "net.weights.h5", "net_savedmodel", "net.safetensors"]
REPORTS = ["tensors.tsv", "collisions", "signatures"]
OTHER_COMMANDS = [
    ["ls", "-l", "net.h5"],
    ["ls", "net.h5", "head"],
    ["ls", "--json", "net.keras"],
    ["ls", "--stats", "net.safetensors"],
    ["ls", "--stats", "--json", "dtypes.safetensors"],
    ["ls", "-o", "weights_only", "tf215_keras_adam"],
    ["cat", "--text", "net.h5", "head/kernel"],
    ["cat", "--stats", "net.h5", "head/kernel"],
    ["cat", "net.h5", ".shapes"],
    ["cat", "net.h5", ".modelfs/meta/name"],
    ["cat", "net.h5", ".modelfs/meta/config.json"],
    ["cat", "net.h5", "absent"],
    ["ls", "absent.h5"],
    ["ls", "--absent", "net.h5"],
    ["diff", "--atol", "1", "-o", "weights_only", "net.h5", "net_tuned.h5"],
    ["diff", "net.h5", "absent.h5"],
    *(
        ["diff", *option, *pair]
        for option in ([], ["--json"])
        for pair in (
            ("net.h5", "net.h5"),
            ("net.h5", "net_tuned.h5"),
            ("net.safetensors", "sharded"),
            ("net.safetensors", "net_savedmodel"),
        )
    ),
    ["rename", "-n", "net.safetensors", "s/head/top/"],
    ["rename", "-n", "--duplicates", "tf215_dup_custom"],
    ["rename", "-n", "net.safetensors", "s/gamma/beta/"],
    ["rm", "-n", "net.safetensors", "head"],
    ["rm", "-n", "--optimizer", "tf114_ckpt_adam"],
    ["rm", "-n", "net.safetensors", "absent"],
    *(["info", "--json", name] for name in ("net.h5", "llama.gguf", "llama_base", "small.onnx")),
    *(["ls", "-l", name] for name in ("llama_q4_k_m.gguf", "tied.pt", "int8.tflite")),
    ["diff", "--summary", "llama_base", "llama_tuned"],
    ["diff", "--summary", "--json", "llama_base", "llama_tuned"],
    ["diff", "net.safetensors", "net.pt"],
    ["check", "--for", "keras3", "tf215_mobile.h5"],
    ["rename", "-n", "--duplicates", "duplicate_nodes.onnx"],
    ["cp", "-n", "net.h5", "head", "net.safetensors", "second_head"],
    ["cp", "-n", "net.h5", "head", "net.safetensors"],
    ["convert", "-n", "--dtype=float16", "net.h5", "new.safetensors"],
]


def commands(names):
    for name in names:
        yield from (["cat", name, f".modelfs/{report}"] for report in REPORTS)
        yield ["ls", "-o", "layout=stored", name]
        yield ["check", name]
    yield from OTHER_COMMANDS


def describe_mount(root):
    """Each path, with the names of its extended attributes."""
    paths = sorted(root.rglob("*")) + sorted((root / ".modelfs").rglob("*"))
    return {str(path.relative_to(root)): sorted(os.listxattr(path)) for path in paths}


def link_fixtures(fixtures, folder):
    """So that a command line names each model alike, wherever the checkout is."""
    paths = [path for path in fixtures.glob("*/models/*") if path.suffix not in (".md", ".tsv")]
    for path in paths:
        (folder / path.name).symlink_to(path)
    return sorted(path.name for path in paths)


def observe(checkout, folder):
    binary = checkout / "build/fs/modelfs"
    names = link_fixtures(checkout / "tests/fixtures", folder)
    by_subject = {}
    for words in commands(names):
        done = subprocess.run([binary, *words], cwd=folder, capture_output=True, check=False)
        subject = "commands" if words in OTHER_COMMANDS else next(w for w in words if w in names)
        run = [words, done.returncode, done.stdout.decode(errors="surrogateescape")]
        by_subject.setdefault(subject, []).append(run)
    yield from ({"name": name, "runs": runs} for name, runs in by_subject.items())

    (folder / "mnt").mkdir()
    for name in TWINS:
        subprocess.run([binary, name, "mnt", "-o", "ro"], cwd=folder, check=True)
        try:
            yield {"name": name, "mount": describe_mount(folder / "mnt")}
        finally:
            subprocess.run([binary, "umount", "mnt"], cwd=folder, check=True)


def main(checkout):
    git = ["git", "-C", checkout, "rev-parse", "--short=7", "HEAD"]
    commit = subprocess.run(git, capture_output=True, text=True, check=True).stdout.strip()
    with tempfile.TemporaryDirectory() as folder:
        lines = [json.dumps(record) + "\n" for record in observe(checkout, Path(folder))]
    Path(__file__).with_name(f"{commit}.jsonl").write_text("".join(lines))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
