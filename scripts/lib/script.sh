# shellcheck shell=bash
# How the scripts talk to their user.

say() { echo "${0##*/}: $*" >&2; }

die() {
    say "$@"
    exit 1
}

misuse() {
    say "$* (see --help)"
    exit 2
}

# A script's opening comment is its help, so that the two cannot disagree.
help_if_asked() {
    local word
    for word in "$@"; do
        case $word in
            --) return ;;
            -h | --help)
                sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"
                exit 0
                ;;
        esac
    done
}

sha256_of() {
    if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi <"$1" | cut -d' ' -f1
}

# build NAME CARGO_ARGS...: prints the path of the built program whose name starts so.
build() {
    cargo build --locked --manifest-path "${BASH_SOURCE[0]%/*}/../../Cargo.toml" \
        --message-format json-render-diagnostics "${@:2}" |
        sed -n "s|.*\"executable\":\"\([^\"]*/$1[^\"/]*\)\".*|\1|p"
}
