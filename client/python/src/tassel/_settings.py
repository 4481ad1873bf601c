"""A client's settings, from its arguments and the environment."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypedDict

import grpc

ChannelOptions = Sequence[tuple[str, object]]

DEFAULT_ADDRESS = "127.0.0.1:7700"
_ADDRESS = re.compile(r"(?:(?P<scheme>https?)://)?(?P<host>[\w.-]+|\[[\da-fA-F:.]+\])(?::(?P<port>\d{1,5}))?/?")
_DEFAULT_PORTS = {None: 7700, "http": 80, "https": 443}

# With the interval of pings, this is below a task's lease, so a worker leaves a frozen node and keeps its tasks.
SILENCE = 3
_CHANNEL_OPTIONS = [
    ("grpc.keepalive_time_ms", 1000),
    ("grpc.keepalive_timeout_ms", SILENCE * 1000),
    ("grpc.http2.ping_timeout_ms", SILENCE * 1000),
    ("grpc.http2.max_pings_without_data", 0),
    # Despite its name, this is how long an attempt to connect may take.
    ("grpc.min_reconnect_backoff_ms", SILENCE * 1000),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
    ("grpc.max_receive_message_length", -1),
    ("grpc.use_local_subchannel_pool", 1),
    # By default `https_proxy` and `grpc_proxy` apply, even to loopback addresses.
    ("grpc.enable_http_proxy", 0),
    # The default of 30 s would keep a restarted node's old address for that long.
    ("grpc.dns_min_time_between_resolutions_ms", 1000),
]


class Options(TypedDict, total=False):
    """The token and the files default to the variables TASSEL_TOKEN, TASSEL_TOKEN_FILE, TASSEL_TLS_CA and so on."""

    token: str | None
    token_file: str | Path | None
    tls_ca: str | Path | None
    """The authority to trust, instead of the public ones."""
    tls_cert: str | Path | None
    """With `tls_key`, this client's certificate for mutual TLS."""
    tls_key: str | Path | None
    timeout: float
    """The seconds that a call which waits for no workflow may take, with its repeats. The default is 30."""
    metadata: Callable[[], Mapping[str, str]]
    """Gives further metadata for each call, such as a `traceparent`."""


def addresses(given: str | Sequence[str] | None) -> list[str]:
    if given is None:
        given = os.environ.get("TASSEL_ADDRESS") or DEFAULT_ADDRESS
    listed = [one.strip() for one in (given.split(",") if isinstance(given, str) else given) if one.strip()]
    if not listed:
        raise ValueError("no node address was given")
    return listed


def authorization(options: Options) -> dict[str, str]:
    token, file = options.get("token"), options.get("token_file")
    if not token and not file:
        token, file = os.environ.get("TASSEL_TOKEN"), os.environ.get("TASSEL_TOKEN_FILE")
    if file and not token:
        token = Path(file).read_text(encoding="utf-8-sig")
    elif not token:
        return {}
    if not re.fullmatch(r"[!-~]+", token.strip()):
        raise ValueError("the token is empty, or holds a character that a header cannot")
    return {"authorization": f"Bearer {token.strip()}"}


def create_channel_factory(options: Options) -> Callable[[str, ChannelOptions], grpc.Channel]:
    """Returns a function from an address and further options to a channel, which connects when first used."""
    ca = _pem(options.get("tls_ca"), "TASSEL_TLS_CA")
    cert = _pem(options.get("tls_cert"), "TASSEL_TLS_CERT")
    key = _pem(options.get("tls_key"), "TASSEL_TLS_KEY")
    if bool(cert) != bool(key):
        raise ValueError("tls_cert and tls_key must be given together")

    def create_channel(address: str, further_options: ChannelOptions) -> grpc.Channel:
        target, is_secure = parse_address(address, has_tls_files=bool(ca or cert))
        channel_options = [*_CHANNEL_OPTIONS, *further_options]
        if is_secure:
            return grpc.secure_channel(target, grpc.ssl_channel_credentials(ca, key, cert), channel_options)
        return grpc.insecure_channel(target, channel_options)

    return create_channel


def parse_address(address: str, has_tls_files: bool) -> tuple[str, bool]:
    """Returns gRPC's name for the address, and whether it takes TLS."""
    parts = _ADDRESS.fullmatch(address)
    if not parts or int(parts["port"] or 0) > 65535:
        raise ValueError(f"invalid address `{address}`: expected HOST:PORT, http://HOST:PORT or https://HOST:PORT")
    scheme = parts["scheme"]
    target = f"dns:///{parts['host']}:{parts['port'] or _DEFAULT_PORTS[scheme]}"
    return target, scheme == "https" if scheme else has_tls_files


def _pem(given: str | Path | None, variable: str) -> bytes | None:
    file = given or os.environ.get(variable)
    if not file:
        return None
    content = Path(file).read_text(encoding="utf-8-sig", errors="replace")
    if "-----BEGIN " not in content:
        raise ValueError(f"{file} is not a PEM file")
    return content.encode()
