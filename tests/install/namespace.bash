# Sourced inside a new mount namespace.
# shellcheck shell=bash

# The namespace starts with a copy of every mount, and a copy would keep its daemon running.
umount --all --lazy --internal-only --no-mtab --no-canonicalize --types fuse.modelfs

# overlay LOWER SCRATCH TARGET: shows LOWER at TARGET, with all changes going to SCRATCH.
overlay() {
    mkdir -p "$2/upper" "$2/work" "$3"
    mount -n -t overlay -o "lowerdir=$1,upperdir=$2/upper,workdir=$2/work" overlay "$3"
}
