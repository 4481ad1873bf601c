import pytest

from conftest import node_security, one_task, token
from rig import Node, Proxy, free_address


def test_tokens_over_tls(drive, keep, secrets, tmp_path):
    node = keep(Node("--data", tmp_path, *node_security(secrets)))
    tls = {"address": f"https://{node.address}", "tls_ca": secrets / "ca.pem"}
    (tmp_path / "token").write_bytes(f"\ufeff{token('admin')}\r\n".encode())
    admin = drive(**tls, token_file=tmp_path / "token")
    admin("deploy", data=one_task("next"))
    drive("work", "1", **tls, token=token("worker"))
    assert admin("run", name="next", data=1) == 2

    assert drive(**tls).refusal("cluster") == "unauthenticated"
    assert drive(**tls, token=token("viewer")).refusal("start", name="next") == "permissiondenied"
    assert drive("work", "1", **tls, token=token("viewer")).wait() == 1


def test_mutual_tls(drive, keep, secrets, tmp_path):
    node = keep(Node("--data", tmp_path, "--tls-client-ca", secrets / "ca.pem", *node_security(secrets)))
    anonymous = {"address": node.address, "token": token("admin"), "tls_ca": secrets / "ca.pem"}
    known = anonymous | {"tls_cert": secrets / "client.pem", "tls_key": secrets / "client.key"}
    distrustful = known | {"tls_ca": secrets / "stranger.pem"}
    calls = [drive(**settings) for settings in (known, anonymous, distrustful)]
    for call in calls:
        call.begin("cluster")
    assert [call.next().get("error") for call in calls] == [None, "Unavailable", "Unavailable"]


@pytest.mark.parametrize(("host", "expected_error"), [("[::1]", None), ("127.0.0.2", "Unavailable")])
def test_an_ip_address_must_be_in_the_certificate(drive, keep, secrets, tmp_path, host, expected_error):
    address = free_address().replace("127.0.0.1", host)
    keep(Node("--data", tmp_path, *node_security(secrets), address=address))
    call = drive(address=address, token=token("admin"), tls_ca=secrets / "ca.pem")
    assert call.error("cluster").get("error") == expected_error


def test_proxy_variables_are_ignored(drive, keep, node, control, monkeypatch):
    proxy = keep(Proxy(node))
    for name in ("grpc_proxy", "https_proxy", "http_proxy", "all_proxy"):
        monkeypatch.setenv(name, f"http://{proxy.address}")
        monkeypatch.setenv(name.upper(), f"http://{proxy.address}")
    for name in ("no_proxy", "NO_PROXY", "no_grpc_proxy"):
        monkeypatch.delenv(name, raising=False)
    control.deploy(one_task("next"))
    drive("work", "1", address=node.address)
    assert drive(address=node.address)("run", name="next", data=1) == 2
    assert not proxy.pairs
