"""The rows for -o inplace, which also count the bytes that a rename writes."""

import statistics
from pathlib import Path

from .measure import evict, mounted, our_processes, run, seconds

MODELS = {  # of 1 GiB and of 10 GiB
    "Keras .h5": ("keras.h5", "10g.h5"),
    ".keras": ("400.keras", "10g.keras"),
    "safetensors": ("400.safetensors", "10g.safetensors"),
    "GGUF": ("q8_0.gguf", "10g.gguf"),
    "PyTorch": ("400.pt", "10g.pt"),
}
LONGER = "renamed_at_more_length_than_padding_holds"


def bytes_written():
    """What the daemon has passed to write calls, also through the workers that it has ended."""
    total = 0
    for pid in our_processes():
        if Path(f"/proc/{pid}/comm").read_text() == "modelfs\n":
            total += int(Path(f"/proc/{pid}/io").read_text().split("wchar:")[1].split()[0])
    return total


class Patches:
    def __init__(self, bench):
        self.bench = bench
        self.written = {}

    def move(self, work, name, count, is_read):
        """The first rename outgrows the header's padding, which is the slow case."""
        with (
            self.bench.scratch_copy(name) as copy,
            mounted(copy, self.bench.folder / "a", "-o", "inplace") as mnt,
        ):
            if is_read:
                evict(copy)
                run("cat", copy)
            inode, before = copy.stat().st_ino, bytes_written()
            # PyTorch pads each record to 64 bytes, and a file over 4 GiB loses one record in an
            # edit. A name that outgrows all this is too long for GGUF.
            longer = LONGER * 5 if copy.suffix == ".pt" else LONGER
            names = ["layer_7", *(f"{longer}_{number}" for number in range(count))]
            took = sum(seconds(run, "mv", mnt / names[n], mnt / names[n + 1]) for n in range(count))
            assert copy.stat().st_ino == inode, f"{name} was copied"
            self.written.setdefault(work, []).append(bytes_written() - before)
            return took

    def row(self, work, name, count, target, is_read=False):
        def ours():
            return self.move(work, name, count, is_read)

        return work, "`cp` and `sync`", target, ours, lambda: self.bench.copy_and_sync(name)

    def gap_alone(self, name):
        with self.bench.scratch_copy(name) as copy:
            return seconds(run, "fallocate", "--insert-range", "--offset=0", "--length=4096", copy)

    def explaining_rows(self, name):
        """A gap costs what the kernel takes to drop the file from its cache."""
        yield self.row("`inplace`: `mv`, 10 GiB, cached by reading", name, 1, 0.02, is_read=True)
        sides = lambda: self.gap_alone(name), lambda: self.bench.copy_and_sync(name)
        yield "`fallocate --insert-range` alone, 10 GiB", "`cp` and `sync`", 0.02, *sides

    def rows(self):
        for label, (small, large) in MODELS.items():
            yield self.row(f"`inplace`: `mv`, 1 GiB, {label}", small, 1, 0.1)
            yield self.row(f"`inplace`: 100 `mv`, 1 GiB, {label}", small, 100, 10)
            yield self.row(f"`inplace`: `mv`, 10 GiB, {label}", large, 1, 0.02)
            if label == "safetensors":
                yield from self.explaining_rows(large)
            # Its row has been measured by now, and five such files would fill a disk.
            (self.bench.folder / large).unlink(missing_ok=True)

    def print_written(self):
        if self.written:
            print("\n| Work | KiB written, working files included |\n|---|---|")
        for work, counts in self.written.items():
            print(f"| {work} | {statistics.median(counts) / 1024:.0f} |")
