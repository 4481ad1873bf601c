"""Real nodes, started from the Compose file's commands, environment and secrets."""

import json
import os
import shutil
import stat

from pods import translate
from support import ROOT, TASSEL, Case, fetch, free_port, host_and_port, passes, run


class Compose(Case):
    def setUp(self):
        self.copy = self.folder() / "compose"
        shutil.copytree(ROOT / "deploy/compose", self.copy, ignore=shutil.ignore_patterns("secrets"))
        self.secrets = self.copy / "secrets"
        run(self.copy / "make-secrets")
        self.project = json.loads(
            run("docker-compose", "--file", self.copy / "compose.yaml", "config", "--format=json")
        )

    def test_secrets_are_private_and_made_once(self):
        before = {file: file.read_text() for file in self.secrets.iterdir()}
        run(self.copy / "make-secrets")
        self.assertEqual({file: file.read_text() for file in self.secrets.iterdir()}, before)
        self.assertEqual(stat.S_IMODE(self.secrets.stat().st_mode), 0o700)

    def test_only_the_nodes_are_published_and_only_on_loopback(self):
        services = self.project["services"].items()
        published = [(name, port["host_ip"]) for name, service in services for port in service.get("ports", [])]
        self.assertEqual(published, [(f"node-{number}", "127.0.0.1") for number in (1, 2, 3)])

    def start_node(self, name, routes):
        service, mounted, address = self.project["services"][name], self.folder(), f"127.0.0.1:{free_port()}"
        for secret in service["secrets"]:
            with open(self.project["secrets"][secret["source"]]["file"]) as file:
                (mounted / secret["source"]).write_text(translate(file.read(), routes))
        own = {f"{host}:7700": address for host in ("0.0.0.0", "127.0.0.1", name)}
        replacements = routes | own | {"/run/secrets": str(mounted)}
        environment = {key: translate(value, replacements) for key, value in service["environment"].items()}
        node = self.start([TASSEL, *(translate(part, replacements) for part in service["command"])], environment)
        kind, program, *health = (translate(part, replacements) for part in service["healthcheck"]["test"])
        self.assertEqual((kind, program), ("CMD", "tassel"))
        node.until(lambda: passes(TASSEL, *health))
        return address

    def test_the_nodes_form_a_secured_cluster(self):
        database = self.database(self.project["services"]["postgres"]["environment"]["POSTGRES_USER"])
        routes = {"postgres:5432": host_and_port(database), "etcd:2379": host_and_port(os.environ["TASSEL_TEST_ETCD"])}
        address, *_ = [self.start_node(f"node-{number}", routes) for number in (1, 2, 3)]
        admin = ["--address", address, "--token-file", self.secrets / "admin"]
        self.assert_balanced(3, *admin)
        self.assert_runs_a_workflow(*admin)
        self.assertEqual(fetch(f"http://{address}/v1/whoami")[0], 401)
