"""mount(8) and umount(8) drive the installed helpers."""

import pytest

from support.models import fixture

MOUNTS = {
    "modelfs": "mount -t modelfs -o {} net.h5 mnt",
    "fuse.modelfs": "mount -t fuse.modelfs -o {} net.h5 mnt",
    "binary": "modelfs net.h5 mnt -o {}",
}
LIST_MOUNTS = "findmnt --noheadings --types fuse.modelfs || true"


def is_mounted(shell):
    return shell(LIST_MOUNTS).stdout != ""


def write_fstab(shell, options):
    folder = str(shell.folder).replace(" ", r"\040")
    shell("cat >/etc/fstab", input=f"{folder}/net.h5 {folder}/mnt modelfs {options} 0 0\n")


def test_the_main_job(shell):
    done = shell("""
        mkdir tuned
        mount -t modelfs net.h5 mnt
        mount -t modelfs -o ro net_tuned.h5 tuned
        diff -rq mnt tuned || true
        mv mnt/head mnt/top
        umount mnt tuned
        modelfs ls net.h5 top
    """)
    assert done.stdout.splitlines() == [
        "Files mnt/head/bias and tuned/head/bias differ",
        "Files mnt/head/kernel and tuned/head/kernel differ",
        "top/bias",
        "top/kernel",
    ]
    assert not is_mounted(shell)


@pytest.mark.parametrize("target", ["mnt", '"$PWD/mnt"', '"$PWD/net.h5"'])
@pytest.mark.parametrize("way", MOUNTS)
def test_umount_returns_after_the_commit(shell, way, target):
    # Only the shell's own commands follow umount: modelfs would wait for the commit by itself.
    shell(f"""
        {MOUNTS[way].format("edit")}
        mv mnt/head mnt/top
        ln net.h5 before.h5
        umount {target}
        [[ ! net.h5 -ef before.h5 ]]
    """)
    assert not is_mounted(shell)
    assert shell("cat /run/mount/utab").stdout == ""


@pytest.mark.parametrize("way", MOUNTS)
def test_umount_keeps_a_mount_whose_commit_fails(shell, way):
    shell(f"{MOUNTS[way].format('edit')}; mv mnt/head mnt/top; cp net_tuned.h5 new; mv new net.h5")
    assert "net.h5" in shell('umount "$PWD/mnt"', status=32).stderr
    shell("test -d mnt/top; modelfs umount --discard mnt; cmp net.h5 net_tuned.h5")
    assert not is_mounted(shell)


@pytest.mark.parametrize("flag", ["--lazy", "--force"])
def test_the_commit_follows_a_umount_that_does_not_wait(shell, modelfs, flag):
    shell(f"mount -t modelfs -o edit net.h5 mnt; mv mnt/head mnt/top; umount {flag} mnt")
    modelfs.wait()
    assert shell("modelfs ls net.h5 top; cat /run/mount/utab").stdout == "top/bias\ntop/kernel\n"


def test_a_busy_mount_stays(shell):
    done = shell("mount -t modelfs net.h5 mnt; umount mnt 3<mnt/head/bias", status=32)
    assert "busy" in done.stderr
    assert is_mounted(shell)


def test_umount_clears_a_dead_mount(shell, modelfs):
    shell("mount -t modelfs net.h5 mnt")
    modelfs.kill()
    modelfs.wait()
    assert shell('umount "$PWD/mnt"; cat /run/mount/utab').stdout == ""
    assert not is_mounted(shell)


def test_an_fstab_line_mounts_once(shell):
    write_fstab(shell, "defaults,ro,weights_only,nofail,_netdev,noatime,x-systemd.automount")
    done = shell("mount -a; mount -a; mv mnt/head mnt/top", status=1)
    assert "Read-only file system" in done.stderr
    assert len(shell(LIST_MOUNTS).stdout.splitlines()) == 1


def test_nofail_passes_over_only_an_absent_model(shell):
    write_fstab(shell, "ro,nofail,silent")
    assert shell("rm net.h5; mount -a").stderr == ""
    assert "net.h5" in shell("echo junk >net.h5; mount -a", status=32).stderr
    assert not is_mounted(shell)


def flags(shell):
    return set(shell("findmnt -no VFS-OPTIONS mnt").stdout.strip().split(","))


@pytest.mark.parametrize("in_fstab", [False, True])
def test_a_remount_changes_flags_and_read_only_saves_first(shell, in_fstab):
    if in_fstab:
        write_fstab(shell, "edit")
    shell("mount -t modelfs -o edit net.h5 mnt; mv mnt/head mnt/top")
    shell("mount -o remount,ro,noexec mnt; modelfs ls net.h5 top")
    assert {"ro", "noexec", "nosuid"} <= flags(shell)
    assert "Read-only file system" in shell("mv mnt/top mnt/last", status=1).stderr
    shell("mount -o remount,rw mnt; mv mnt/top mnt/last; umount mnt; modelfs ls net.h5 last")
    assert not is_mounted(shell)


@pytest.mark.parametrize("option", ["rw", "edit", "layout=stored"])
def test_a_remount_refuses_what_only_a_new_mount_can_do(shell, option):
    done = shell(f"mount -t modelfs -o ro net.h5 mnt; mount -o remount,{option} mnt", status=32)
    assert f"was mounted without -o {option}" in done.stderr
    assert "ro" in flags(shell)


def test_nosymfollow_is_in_force_or_the_mount_fails(shell):
    assert "needs root" in shell("modelfs net.h5 mnt -o nosymfollow", user=True, status=1).stderr
    assert not is_mounted(shell)
    shell("mount -t modelfs -o nosymfollow,ro,noexec net.h5 mnt")
    assert {"nosymfollow", "ro", "noexec", "nosuid", "nodev"} <= flags(shell)


def test_a_user_mounts_an_fstab_line(shell):
    write_fstab(shell, "user,noauto,edit")
    script = """
        mount "$PWD/mnt"
        mv mnt/head mnt/top
        ln net.h5 before.h5
        umount "$PWD/mnt"
        [[ ! net.h5 -ef before.h5 ]]
    """
    shell(script, user=True)
    assert not is_mounted(shell)


def test_a_users_umount_returns_after_the_commit(shell):
    script = """
        modelfs net.h5 mnt -o edit
        mv mnt/head mnt/top
        ln net.h5 before.h5
        umount mnt
        [[ ! net.h5 -ef before.h5 ]]
    """
    shell(script, user=True)
    assert not is_mounted(shell)


def test_a_user_without_dev_fuse_is_told_the_remedy(shell):
    shell("chmod 600 /dev/fuse")
    (line,) = shell("modelfs net.h5 mnt", user=True, status=1).stderr.splitlines()
    assert "/dev/fuse" in line
    assert "modelfs ls" in line
    done = shell("modelfs mv net.h5 head top; modelfs ls net.h5 top", user=True)
    assert done.stdout == "top/bias\ntop/kernel\n"


def test_a_fake_mount_mounts_nothing(shell):
    done = shell("mount.modelfs net.h5 mnt -fv -o ro")
    assert done.stdout == "mount.modelfs: modelfs mount -o ro -- net.h5 mnt\n"
    shell("mount --fake -t modelfs net.h5 mnt")
    assert not is_mounted(shell)


def test_only_a_sloppy_mount_ignores_unknown_options(shell):
    assert "shiny" in shell("mount -t modelfs -o shiny net.h5 mnt", status=32).stderr
    shell("mount -s -t modelfs -o shiny,ro,allow_other net.h5 mnt")
    assert {"ro", "allow_other"} <= set(shell("findmnt -no OPTIONS mnt").stdout.strip().split(","))


def test_no_mtab_leaves_utab_alone(shell):
    shell("mount -n -t modelfs net.h5 mnt; test ! -s /run/mount/utab; umount mnt")


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("mount.modelfs net.h5", 1, "usage: mount.modelfs"),
        ("mount.modelfs net.h5 mnt extra", 1, "usage: mount.modelfs"),
        ("mount -t modelfs absent.h5 mnt", 32, "absent.h5"),
        ("mount -t modelfs /etc/passwd mnt", 32, "/etc/passwd"),
        ("umount.modelfs", 1, "usage: umount.modelfs"),
        ("umount.modelfs mnt", 32, "mnt"),
    ],
)
def test_failures_have_mounts_exit_codes(shell, command, status, message):
    assert message in shell(command, status=status).stderr
    assert not is_mounted(shell)
    assert (shell.folder / "net.h5").read_bytes() == fixture("net.h5").read_bytes()


def test_the_manual_and_completions_are_where_their_readers_look(shell):
    shell("""
        cd /usr/local/share
        ls man/man1/modelfs.1 man/man5/modelfs.5 man/man7/modelfs-recipes.7
        ls man/man8/mount.modelfs.8 bash-completion/completions/modelfs
        zsh -fc 'autoload compinit; compinit -uD; [[ $_comps[modelfs] == _modelfs ]]'
    """)
