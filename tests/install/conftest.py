import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from support import models
from support.settings import BUILD

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
NOBODY = 65534


@pytest.fixture(scope="module")
def namespace(fuse, tmp_path_factory):
    """The id of a process in whose mount namespace modelfs is installed."""
    probe = subprocess.run(["unshare", "--mount", "true"], capture_output=True, check=False)
    if os.geteuid() != 0 or probe.returncode != 0:
        pytest.skip("installing into a mount namespace needs root")
    sandbox = Path(__file__).with_name("sandbox")
    command = [sandbox, BUILD, tmp_path_factory.mktemp("sandbox")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as keeper:
        assert keeper.stdout.readline() == b"ready\n"
        yield keeper.pid


@pytest.fixture
def shell(namespace, run):
    """shell(script) runs on the installed system, beside net.h5, net_tuned.h5 and an empty mnt.

    The folder is nobody's, and user=True runs the script as nobody.
    """
    folder = Path(tempfile.mkdtemp(prefix="modelfs install "))
    (folder / "mnt").mkdir()
    for name in ("net.h5", "net_tuned.h5"):
        models.copy(models.fixture(name), folder / name)
    for path in (folder, *folder.iterdir()):
        os.chown(path, NOBODY, NOBODY)

    def call(script, user=False, **options):
        enter = ["nsenter", f"--target={namespace}", "--mount"]
        if user:
            enter += [f"--setuid={NOBODY}", f"--setgid={NOBODY}"]
        bash = ["bash", "-euo", "pipefail", "-c", f'cd "$0"\n{script}', folder]
        env = {"PATH": SYSTEM_PATH, "LIBMOUNT_UTAB": "/run/mount/utab"}
        return run(*enter, *bash, env=env, **options)

    call.folder = folder
    call("chmod 666 /dev/fuse; : >/etc/fstab; rm -rf /run/mount")
    yield call
    call("umount --all --lazy --internal-only --types fuse.modelfs")
    shutil.rmtree(folder)
