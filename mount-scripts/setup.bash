# Sourced by every script that starts from a fresh Debian or Ubuntu machine.
# shellcheck shell=bash

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# What modelfs needs at run time, beside the libraries that it links.
run_packages=(fuse3)

build_packages=(
    gcc libc6-dev meson ninja-build pkg-config protobuf-c-compiler
    libfuse3-dev libglib2.0-dev libhdf5-dev libisal-dev liblzf-dev libmount-dev
    libpng-dev libprotobuf-c-dev libsnappy-dev libxxhash-dev zlib1g-dev
)

say() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
}

die() {
    say "$@"
    exit 1
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        die "sudo is not installed. Run this as root, then try again: $*"
    fi
}

# install_packages EXTRA...: installs what is missing of the two lists above, and of EXTRA.
install_packages() {
    local package missing=() wanted=("${run_packages[@]}" "${build_packages[@]}" "$@")
    if ! command -v apt-get >/dev/null; then
        say "this system has no apt-get; assuming that it has its own forms of: ${wanted[*]}"
        return
    fi
    for package in "${wanted[@]}"; do
        [[ $(dpkg-query -W -f '${db:Status-Abbrev}' "$package" 2>/dev/null) == *[ih]i\ * ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    say "installing ${missing[*]}"
    as_root apt-get -qq update || say "some package lists could not be updated; going on"
    as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 \
        install --no-install-recommends "${missing[@]}" >/dev/null
}

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || die "$* failed:"$'\n'"$output"
}

# build FOLDER [MESON OPTION...]
build() {
    local folder=$1
    shift
    say "building in $folder"
    if [[ ! -e $folder/build.ninja ]]; then
        quietly meson setup "$@" "$folder" "$root"
    elif (($#)); then
        quietly meson configure "$@" "$folder"
    fi
    quietly ninja -C "$folder"
}
