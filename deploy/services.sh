# shellcheck shell=bash
# Starts etcd and PostgreSQL on free loopback ports, with their data in a temporary folder.
# Source it from bash. All that it starts stops when that shell exits.

services_folder=$(mktemp -d /tmp/tassel.XXXXXX)
# Run as root, PostgreSQL is another user, who must reach its own folder.
chmod 711 "$services_folder"
services_pids=()
postgres_folder=$services_folder/postgres

fail() {
    echo "$*" >&2
    exit 1
}

stop_services() {
    trap '' INT TERM HUP
    local at
    for ((at = ${#services_pids[@]} - 1; at >= 0; at--)); do
        kill "${services_pids[at]}" 2>/dev/null || true
        wait "${services_pids[at]}" 2>/dev/null || true
    done
    if [[ -f $postgres_folder/data/postmaster.pid ]]; then
        as_postgres "$postgres_bin/pg_ctl" stop --pgdata data --mode immediate --silent || true
    fi
    rm -rf "$services_folder"
}
trap stop_services EXIT
trap 'exit 130' INT
trap 'exit 143' TERM HUP

# Sets postgres_bin. Debian keeps the server's programs off the PATH.
find_postgres() {
    local initdb
    for initdb in "$(command -v initdb)" "$(pg_config --bindir 2>/dev/null)/initdb" /usr/lib/postgresql/*/bin/initdb; do
        if [[ -x $initdb ]]; then
            postgres_bin=$(dirname "$(readlink -f "$initdb")")
            return 0
        fi
    done
    return 1
}

# install_services [PROGRAM…]: also installs these programs, each from the Debian package of its name.
# shellcheck disable=SC2120
install_services() {
    local missing=() sudo=() program
    command -v etcd >/dev/null || missing+=(etcd-server)
    find_postgres || missing+=(postgresql)
    command -v curl >/dev/null || missing+=(curl)
    command -v openssl >/dev/null || missing+=(openssl)
    for program in "$@"; do
        PATH=$PATH:/usr/sbin command -v "$program" >/dev/null || missing+=("$program")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || sudo=(sudo)
    if ! command -v apt-get >/dev/null || ! command -v "${sudo[0]:-apt-get}" >/dev/null; then
        fail "Please install, and put on the PATH: ${missing[*]}. With Homebrew: brew install etcd postgresql"
    fi
    echo "Installing ${missing[*]}" >&2
    "${sudo[@]}" bash -euc "$(declare -f install_without_starting); install_without_starting ${missing[*]}" >&2
    find_postgres || fail "PostgreSQL's initdb is still missing"
}

# Debian starts a service when it installs it, unless this policy forbids that, and enables it for each boot.
install_without_starting() {
    local package
    if [[ ! -e /usr/sbin/policy-rc.d ]]; then
        trap 'rm -f /usr/sbin/policy-rc.d' EXIT
        printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
        chmod +x /usr/sbin/policy-rc.d
    fi
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@"
    for package in "$@"; do
        if [[ $package =~ ^(etcd-server|postgresql|haproxy|pgbouncer)$ ]] && command -v systemctl >/dev/null; then
            systemctl disable "${package%-server}" || true
        fi
    done
}

is_listening() {
    (: <"/dev/tcp/127.0.0.1/$1") 2>/dev/null
}

# Ports from 32768 up are handed to outgoing connections at any moment.
free_port() {
    local port
    while port=$((10000 + RANDOM % 22000)) && is_listening "$port"; do :; done
    echo "$port"
}

# start_process NAME COMMAND…: runs it in the background, with its output in NAME.log.
start_process() {
    # Its own process group keeps Ctrl-C from it, so that everything stops in order.
    set -m
    "${@:2}" >"$services_folder/$1.log" 2>&1 </dev/null &
    services_pids+=($!)
    set +m
}

# await_process NAME CHECK…: waits until the check passes for the process that was started last.
await_process() {
    local deadline=$((SECONDS + 60))
    until "${@:2}" >/dev/null 2>&1; do
        if ((SECONDS > deadline)) || ! kill -0 "${services_pids[${#services_pids[@]} - 1]}" 2>/dev/null; then
            fail "$1 did not start: $(tail -n 20 "$services_folder/$1.log")"
        fi
        sleep 0.1
    done
}

# Sets etcd_url.
start_etcd() {
    local peer_url
    etcd_url=http://127.0.0.1:$(free_port)
    peer_url=http://127.0.0.1:$(free_port)
    # etcd 3.4 refuses to run on ARM unless it is told to.
    start_process etcd env ETCD_UNSUPPORTED_ARCH=arm64 etcd --name local --data-dir "$services_folder/etcd" \
        --listen-client-urls "$etcd_url" --advertise-client-urls "$etcd_url" \
        --listen-peer-urls "$peer_url" --initial-advertise-peer-urls "$peer_url" --initial-cluster "local=$peer_url"
    await_process etcd curl --fail --max-time 2 --noproxy '*' "$etcd_url/health"
}

# Runs a command in PostgreSQL's folder. The server refuses to run as root.
as_postgres() (
    cd "$postgres_folder" || exit
    if ((EUID == 0)); then runuser -u nobody -- "$@"; else "$@"; fi
)

# Makes the data folder, for a caller that adds files to it before start_postgres.
create_postgres() {
    mkdir -m 700 "$postgres_folder"
    ((EUID != 0)) || chown nobody "$postgres_folder"
    as_postgres "$postgres_bin/initdb" --pgdata data --username postgres --auth trust --encoding UTF8 \
        --no-locale --no-sync >/dev/null
}

# start_postgres [SETTING…]: sets postgres_url.
# shellcheck disable=SC2034,SC2120
start_postgres() {
    local port
    port=$(free_port)
    [[ -d $postgres_folder ]] || create_postgres
    printf '%s\n' "port = $port" "listen_addresses = '127.0.0.1'" "unix_socket_directories = ''" \
        "max_connections = 300" "$@" >>"$postgres_folder/data/postgresql.conf"
    as_postgres "$postgres_bin/pg_ctl" start --pgdata data --log log --wait --silent </dev/null ||
        fail "PostgreSQL did not start: $(tail -n 20 "$postgres_folder/log")"
    postgres_url=postgres://postgres@127.0.0.1:$port/postgres
}
