# shellcheck shell=bash
# Sourced by the other scripts: installs what is missing, and says so first.

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# Each argument is "debian-name" or "debian-name/fedora-name"; a name of "-" means there is none.
install_packages() {
    local missing=() pair name
    for pair in "$@"; do
        if command -v apt-get >/dev/null; then
            name=${pair%/*}
            [ "$name" = - ] || [ "$(dpkg-query -W -f '${db:Status-Status}' "$name" 2>/dev/null)" = installed ] || missing+=("$name")
        elif command -v dnf >/dev/null; then
            name=${pair#*/}
            [ "$name" = - ] || rpm -q --whatprovides "$name" >/dev/null 2>&1 || missing+=("$name")
        fi
    done
    [ "${#missing[@]}" -gt 0 ] || return 0
    echo "Installing: ${missing[*]}" >&2
    if command -v apt-get >/dev/null; then
        as_root apt-get update -qq >&2
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
    else
        as_root dnf install -q -y "${missing[@]}" >&2
    fi
}

install_build_packages() {
    install_packages gcc libc6-dev/glibc-devel meson ninja-build pkgconf scdoc \
        libdw-dev/elfutils-devel libelf-dev/elfutils-libelf-devel libiberty-dev/binutils-devel \
        liblzma-dev/xz-devel libzstd-dev/libzstd-devel libdeflate-dev/libdeflate-devel zlib1g-dev/zlib-devel libxxhash-dev/xxhash-devel \
        libtraceevent-dev/libtraceevent-devel libtracefs-dev/libtracefs-devel libncurses-dev/ncurses-devel \
        libcapstone-dev/capstone-devel libpfm4-dev/libpfm-devel
    if [ "$(uname -m)" = x86_64 ]; then
        install_packages libzydis-dev/zydis-devel libipt-dev/libipt-devel
    fi
}

# debian_mirror Debian|Debian-Security: prints where this machine's apt gets that archive from, or nothing.
# A mirror serves every release of Debian, not only the one that this machine runs.
debian_mirror() {
    # shellcheck disable=SC2016
    apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' "Label: $1" 2>/dev/null | sed -n 1p || true
}

# private_apt DIRECTORY ARCHITECTURE APT-GET-ARGUMENTS...: runs apt-get with all its state in DIRECTORY, so that it needs no
# root and changes nothing on this machine. It treats no package as installed, and so fetches every dependency.
private_apt() {
    mkdir -p "$1/lists/partial" "$1/archives/partial"
    : >"$1/status"
    apt-get -qq -o APT::Architecture="$2" -o APT::Architectures="$2" -o Acquire::Languages=none -o APT::Sandbox::User="$(id -un)" \
        -o Dir::State="$1" -o Dir::State::status="$1/status" -o Dir::Cache="$1" -o Debug::NoLocking=true "${@:3}"
}

# Shows a command's output only if it fails.
quietly() {
    local log
    log=$("$@" 2>&1) || { echo "$log" >&2 && return 1; }
}

# build_in DIRECTORY [MESON OPTIONS...]: sets up a build directory once, and builds it.
build_in() {
    { [ -f "$1/build.ninja" ] || quietly meson setup "$@"; } && quietly ninja -C "$1"
}
