#!/usr/bin/env bash
# Builds .venv from uv.lock, and installs missing programs, logging each one.
#
#   deploy/setup.sh run              the runtime dependencies
#   deploy/setup.sh lint             the linters and type checkers, with Node.js for the dashboard's
#   deploy/setup.sh test [--strict]  the runtime and test dependencies; --strict fails if one cannot be installed
#   deploy/setup.sh deploy           the dependencies of `make check-deploy`
#
# Programs come from the system's package manager, or else from conda-forge, into .tools and without
# root. SAMMI_PACKAGES=conda disables the system's package manager. PYTHON selects the interpreter.
set -euo pipefail
cd "$(dirname "$0")/.."
profile=${1:-run} strict=${2:-}
export PATH="$PWD/.venv/bin:$PATH:/usr/sbin"

log() { echo "setup: $*" >&2; }
has_command() { command -v "$1" >/dev/null; }

# Each dependency's package name, or - where there is none.
#                apt                  dnf                  pacman         brew        conda-forge
RUN_DEPENDENCIES="
redis-server     redis-tools          valkey               valkey         redis       redis-server
libturbojpeg     libturbojpeg0        turbojpeg            libjpeg-turbo  jpeg-turbo  libjpeg-turbo"
TEST_DEPENDENCIES="
jpegtran         libjpeg-turbo-progs  libjpeg-turbo-utils  libjpeg-turbo  jpeg-turbo  libjpeg-turbo
chromium         chromium             chromium             chromium       -           -
firefox          firefox-esr          firefox              firefox        -           firefox
geckodriver      -                    -                    geckodriver    geckodriver geckodriver
ustreamer        ustreamer            ustreamer            -              -           -
mosquitto        mosquitto            mosquitto            mosquitto      mosquitto   -
faketime         faketime             libfaketime          libfaketime    -           -
mediamtx         -                    -                    -              mediamtx    mediamtx
weed             -                    -                    -              seaweedfs   seaweedfs"
MANIFEST_DEPENDENCIES="
kustomize        -                    -                    kustomize      kustomize   kustomize
helm             -                    helm                 helm           helm        kubernetes-helm
promtool         -                    golang-github-prometheus prometheus prometheus  -"
LINT_DEPENDENCIES="
node             -                    -                    nodejs         node        nodejs
npm              -                    -                    npm            node        nodejs"
DEPLOY_DEPENDENCIES="
buildah          buildah              buildah              buildah        -           -
debootstrap      debootstrap          debootstrap          debootstrap    -           -
npm              npm                  nodejs-npm           npm            node        -
docker-compose   -                    -                    docker-compose -           docker-compose
etcd             -                    -                    -              -           etcd
kube-apiserver   -                    -                    -              -           kubernetes-server
kubectl          -                    -                    kubectl        -           kubernetes-client
weed             -                    -                    -              seaweedfs   seaweedfs"

is_installed() {
    case $1 in
    redis-server) # Debian's redis-tools has the server under another name, and starts no daemon.
        for name in redis-server valkey-server redis-check-rdb; do
            has_command $name || continue
            [ $name = redis-server ] || ln -sf "$(command -v $name)" .venv/bin/redis-server
            hash -r
            redis-server --version 2>/dev/null | grep -Eq 'v=([7-9]|[1-9][0-9])\.' && return
        done
        rm -f .venv/bin/redis-server
        return 1
        ;;
    libturbojpeg)
        compgen -G '.venv/lib/libturbojpeg*' >/dev/null ||
            .venv/bin/python -c 'from sammi.jpeg.turbojpeg_adapter import load_library; load_library()' 2>/dev/null
        ;;
    node) node --version 2>/dev/null | grep -Eq '^v(2[6-9]|[3-9][0-9])\.' ;;
    *) has_command "$1" ;;
    esac
}

run_as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    elif [ -t 0 ]; then
        has_command sudo && sudo "$@"
    else
        has_command sudo && sudo -n "$@"
    fi
}

install_system_package() { # apt dnf pacman brew
    [ "${SAMMI_PACKAGES:-}" != conda ] || return 1
    if has_command apt-get; then
        [ "$1" != - ] || return 1
        local package=$1
        log "installing $package with apt-get"
        [ -n "${apt_updated:-}" ] || run_as_root apt-get update -qq || return 1
        apt_updated=yes
        # Ubuntu spells this one without the zero.
        [ "$package" != libturbojpeg0 ] || apt-cache show "$package" &>/dev/null || package=libturbojpeg
        run_as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
            -o DPkg::Lock::Timeout=120 "$package" >/dev/null
    elif has_command dnf; then
        [ "$2" != - ] && log "installing $2 with dnf" && run_as_root dnf install -y -q "$2"
    elif has_command pacman; then
        [ "$3" != - ] && log "installing $3 with pacman" && run_as_root pacman -S --needed --noconfirm "$3"
    else
        has_command brew && [ "$4" != - ] && log "installing $4 with Homebrew" && brew install "$4"
    fi
}

install_conda_package() { # dependency package
    local conda prefix=$PWD/.tools/$2
    [ "$2" != - ] && conda=$(command -v micromamba || command -v mamba || command -v conda) || return 1
    if [ ! -d "$prefix/bin" ]; then
        log "installing $2 from conda-forge into .tools"
        "$conda" create -q -y -p "$prefix" --override-channels -c conda-forge "$2" >/dev/null || return 1
    fi
    if [ "$1" = libturbojpeg ]; then
        ln -sf "$prefix"/lib/libturbojpeg*.[sd]* .venv/lib/
    else
        ln -sf "$prefix/bin/$1" .venv/bin/
    fi
    hash -r
}

# Installing Debian's package would start a server on every address, and conda-forge's has no promtool.
unpack_prometheus() {
    has_command apt-get && [ "${SAMMI_PACKAGES:-}" != conda ] || return 1
    log "unpacking Debian's prometheus into .tools"
    apt-cache show prometheus &>/dev/null || run_as_root apt-get update -qq || return 1
    local packages=prometheus
    ! apt-cache show promtool 2>/dev/null | grep -q . || packages+=" promtool" # a separate package since Debian 13
    mkdir -p .tools/prometheus
    (cd .tools/prometheus && apt-get download -qq -o APT::Sandbox::User=root $packages &&
        for file in *.deb; do dpkg-deb -x "$file" . && rm "$file"; done) || return 1
    ln -sf "$PWD"/.tools/prometheus/usr/bin/prom* .venv/bin/
    hash -r
}

ensure_installed() { # dependency apt dnf pacman brew conda
    is_installed "$1" ||
        { [ "$1" = promtool ] && unpack_prometheus && is_installed "$1"; } ||
        { install_system_package "$2" "$3" "$4" "$5" && is_installed "$1"; } ||
        { install_conda_package "$1" "$6" && is_installed "$1"; }
}

ensure_all_installed() { # table, and whether each is required
    local row
    while read -r -u 3 -a row; do
        [ ${#row[@]} = 0 ] || ensure_installed "${row[@]}" && continue
        if [ -n "$2" ]; then
            log "could not install ${row[0]}. Install it yourself (Redis 7 or later, Node.js 26 or later), or install"
            log "micromamba, with which this script needs no root, and try again."
            exit 1
        fi
        log "could not install ${row[0]}, so the tests that need it will skip"
    done 3<<<"$1"
}

find_python() {
    for name in ${PYTHON:-python3.15 python3}; do
        "$name" -c 'import sys; assert sys.version_info >= (3, 15); print(sys.executable)' 2>/dev/null && return
    done
    log "Python 3.15 or later is needed; if it is not on the PATH, set PYTHON to its path"
    return 1
}

install_uv() {
    log "installing uv from PyPI into .tools"
    if ! "$1" -m pip --version &>/dev/null; then # Debian ships Python without pip
        "$1" -c 'import ensurepip' 2>/dev/null || install_system_package python3-venv python3-pip python-pip - || {
            log "this Python has neither pip nor venv; install one of them, or uv, and try again"
            exit 1
        }
        "$1" -m venv --clear .tools/pip
        set -- .tools/pip/bin/python
    fi
    "$1" -m pip install -q --disable-pip-version-check --upgrade --target .tools/uv uv
}

case $profile in
run) groups="--no-dev" ;;
lint | test | deploy) groups="" ;;
*) log "the first argument must be run, lint, test or deploy, got '$profile'" && exit 2 ;;
esac

python=$(find_python)
PATH="$PWD/.tools/uv/bin:$PATH"
uv --version &>/dev/null || install_uv "$python"
hash -r
[ -d .venv ] || log "building .venv from uv.lock"
# --inexact, so that `make demo` does not remove what `make test` installed.
UV_PROJECT_ENVIRONMENT=.venv uv sync -q --frozen --inexact --python "$python" $groups

if [ "$profile" = lint ]; then
    ensure_all_installed "$LINT_DEPENDENCIES" required
    npm ci --no-audit --no-fund --loglevel=error >/dev/null
else
    ensure_all_installed "$RUN_DEPENDENCIES" required
fi
[ "$profile" != test ] || ensure_all_installed "$TEST_DEPENDENCIES$MANIFEST_DEPENDENCIES" "$strict"
[ "$profile" != deploy ] || ensure_all_installed "$MANIFEST_DEPENDENCIES$DEPLOY_DEPENDENCIES" required
