# What the tests need beside the build's own packages. Sourced.
# shellcheck shell=bash disable=SC2034

test_packages=(
    libcriterion-dev
    python3-h5py python3-numpy python3-pytest python3-pytest-xdist
    # Tools that the tests run on mounts, or with the installed files.
    git rclone rsync strace time vim-tiny zsh
)

# conda_environment PREFIX PACKAGE...: creates it, unless it is there.
conda_environment() {
    local prefix=$1
    shift
    # micromamba writes the history last, so an interrupted install is made again.
    [[ -s $prefix/conda-meta/history ]] && return
    say "installing $* from conda-forge in $prefix"
    rm -rf "$prefix"
    quietly micromamba create -y --no-pyc -p "$prefix" --override-channels -c conda-forge "$@"
}
