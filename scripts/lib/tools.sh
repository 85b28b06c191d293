# shellcheck shell=bash
# Fetches pinned programs into the user's cache. Needs script.sh.

tool_cache=${XDG_CACHE_HOME:-$HOME/.cache}/kubectl-applyset

# tool PACKAGE VERSION PROGRAM...: prints the cached folder that holds the programs of a conda-forge package.
tool() {
    local folder=$tool_cache/$1-$2
    has_programs "$folder" "${@:3}" || fetch_tool "$folder" "$@" >&2 || return
    echo "$folder"
}

has_programs() {
    local program
    for program in "${@:2}"; do [[ -x $1/$program ]] || return; done
}

# Programs arrive by rename, so no caller ever sees half of one. The lock only saves a second download.
fetch_tool() (
    folder=$1 package=$2 version=$3
    shift 3
    mkdir -p "$folder" || exit
    exec 9>"$tool_cache/lock"
    if command -v flock >/dev/null; then flock 9; fi
    has_programs "$folder" "$@" && exit

    staging=$(mktemp -d "$tool_cache/staging.XXXXXX") || exit
    trap 'rm -rf "$staging"' EXIT
    from_conda_forge "$staging/env" "$package" "$version" ||
        from_release "$staging/env/bin" "$package" "$version" "$@" ||
        die "could not fetch $package $version; install micromamba, or see \`scripts/control-plane --help\`"
    for program in "$@"; do
        cp -L "$staging/env/bin/$program" "$staging/$program" &&
            chmod +x "$staging/$program" &&
            mv "$staging/$program" "$folder/" || exit
    done
)

from_conda_forge() {
    local prefix=$1 package=$2 version=$3 client
    for client in micromamba mamba conda; do
        command -v "$client" >/dev/null || continue
        say "installing $package $version from conda-forge with $client"
        # The programs are self-contained, and their packages' dependencies are large.
        "$client" create --yes --quiet --no-deps --prefix "$prefix" --override-channels --channel conda-forge \
            "$package==$version" </dev/null && return
        rm -rf "$prefix"
    done
    return 1
}

from_release() {
    local bin=$1 package=$2 version=$3 os arch program url
    os=$(uname -s | tr '[:upper:]' '[:lower:]')
    arch=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
    mkdir -p "$bin"
    case $package in
        kubernetes-server | kubernetes-client | kubernetes-node)
            for program in "${@:4}"; do
                url=${APPLYSET_KUBERNETES_RELEASES:-https://dl.k8s.io/release}/v$version/bin/$os/$arch/$program
                download "$url" "$url.sha256" "$bin/$program" || return
            done
            ;;
        etcd)
            url=${APPLYSET_ETCD_RELEASES:-https://github.com/etcd-io/etcd/releases/download}/v$version
            download "$url/etcd-v$version-$os-$arch.tar.gz" "$url/SHA256SUMS" "$bin/archive" &&
                tar -xzf "$bin/archive" -C "$bin" --strip-components 1 "etcd-v$version-$os-$arch/etcd"
            ;;
        kubernetes-helm)
            url=${APPLYSET_HELM_RELEASES:-https://get.helm.sh}/helm-v$version-$os-$arch.tar.gz
            download "$url" "$url.sha256sum" "$bin/archive" &&
                tar -xzf "$bin/archive" -C "$bin" --strip-components 1 "$os-$arch/helm"
            ;;
        *) return 1 ;;
    esac
}

# download URL CHECKSUMS_URL FILE. The published file is a bare checksum, or lines of a checksum and a name.
download() {
    local published
    say "downloading $1"
    curl -fsSL --retry 3 -o "$3" "$1" || return
    published=$(curl -fsSL --retry 3 "$2" |
        awk -v name="${1##*/}" 'NF == 1 || $2 == name || $2 == "*" name { print $1 }') || return
    [[ $(sha256_of "$3") == "$published" ]] || die "$1 does not match its checksum in $2"
}
