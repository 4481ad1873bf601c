"""Real nodes, started from the chart's arguments, environment and Secrets."""

import json
import os
import ssl

from pods import Namespace
from support import HERE, TASSEL, Case, Failed, fetch, free_port, host_and_port, render, run

NODES = "Deployment/tassel"


def files(folder):
    return {file.name: file.read_text() for file in folder.iterdir()}


class Nodes(Case):
    def start_nodes(self, namespace, count):
        pods = [namespace.start(NODES) for _ in range(count)]
        for pod in pods:
            pod.ready()
            self.assertEqual([pod.probe("startup"), pod.probe("liveness")], [200, 200])
        return pods

    def trial(self, *settings):
        """The trial's own etcd runs. The test server stands in for its PostgreSQL."""
        namespace = Namespace(self, render("trial.yaml", *settings))
        postgres = namespace.environment("StatefulSet/tassel-postgres")
        self.assertEqual(namespace.environment(NODES)["PGPASSWORD"], postgres["POSTGRES_PASSWORD"])
        namespace.route("tassel-postgres", host_and_port(self.database(postgres["POSTGRES_USER"])))
        namespace.route("tassel-etcd", namespace.start("Deployment/tassel-etcd").ready().address("etcd"))
        return namespace

    def assert_bench_runs(self, namespace, address):
        namespace.route("tassel", address)
        job = namespace.start("Job/tassel-bench-1").process
        self.assertEqual(job.wait(), 0, job.log())
        self.assertEqual(json.loads(job.log().splitlines()[-1])["workflows"], 20)

    def test_a_trial_is_secured_and_runs_the_bench(self):
        namespace = self.trial("bench.enabled=true", 'bench.args=["steps", "--count=20", "--json"]')
        tokens = namespace.secrets["tassel-tokens"]
        pods = self.start_nodes(namespace, 3)
        address = pods[0].address("api")
        admin = ["--address", address, "--token", tokens["admin"], "--tls-ca", namespace.get_authority_file()]
        self.assert_balanced(3, *admin)
        self.assert_runs_a_workflow(*admin)
        self.assert_bench_runs(namespace, address)

        context = ssl.create_default_context(cafile=namespace.get_authority_file())
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        whoami = f"https://localhost:{pods[0].ports['api']}/v1/whoami"
        self.assertEqual(fetch(whoami, context=context)[0], 401)
        for role in ("admin", "client", "worker", "viewer"):
            self.assertEqual(json.loads(fetch(whoami, token=tokens[role], context=context)[1])["role"], role)
        status, metrics = fetch(f"http://{pods[0].address('ops')}/metrics")
        self.assertEqual(status, 200)
        self.assertIn("tassel_", metrics)
        for line in pods[0].process.log().splitlines():
            json.loads(line)

    def test_a_stopping_node_is_unready_and_alive_and_still_answers(self):
        namespace = self.trial("node.drainSeconds=600", "tls.enabled=false")
        leaving, staying = self.start_nodes(namespace, 2)
        token = ["--token", namespace.secrets["tassel-tokens"]["admin"]]
        self.assert_balanced(2, "--address", staying.address("api"), *token)
        leaving.process.child.terminate()
        leaving.process.until(lambda: leaving.probe("readiness") == 503)
        self.assert_balanced(1, "--address", staying.address("api"), *token)
        self.assert_runs_a_workflow("--address", leaving.address("api"), *token)
        self.assertEqual(leaving.probe("liveness"), 200)

    def test_a_dump_restores_into_a_new_database(self):
        def start_on(url):
            etcd = f'etcd.endpoints=["{os.environ["TASSEL_TEST_ETCD"]}"]'
            existing = [
                "postgres.trial.enabled=false",
                'postgres.existingSecret="database"',
                "etcd.trial.enabled=false",
            ]
            objects = render("trial.yaml", *existing, etcd, "node.drainSeconds=0", "tls.enabled=false")
            namespace = Namespace(self, objects, {"database": {"uri": url + "\n"}})
            [pod] = self.start_nodes(namespace, 1)
            return pod, ["--address", pod.address("api"), "--token", namespace.secrets["tassel-tokens"]["admin"]]

        old, new, dump = self.database(), self.database(), self.folder() / "dump"
        programs = os.environ["TASSEL_TEST_PG_BIN"]
        pod, connection = start_on(old)
        run(TASSEL, "deploy", HERE / "echo.yaml", *connection)
        run(TASSEL, "start", "echo", "--id=waiting", *connection)
        run(f"{programs}/pg_dump", "--format=custom", f"--file={dump}", old)
        self.assertEqual(pod.process.stop(), 0)
        run(f"{programs}/pg_restore", "--no-owner", "--exit-on-error", f"--dbname={new}", dump)
        self.assert_echoes("waiting", *start_on(new)[1])

    def secured_etcd(self, tls, password):
        url, peer = (f"{scheme}://127.0.0.1:{free_port()}" for scheme in ("https", "http"))
        command = ["etcd", f"--data-dir={self.folder()}", f"--listen-peer-urls={peer}", "--client-cert-auth"]
        command += [f"--listen-client-urls={url}", f"--advertise-client-urls={url}"]
        command += [f"--cert-file={tls}/tls.crt", f"--key-file={tls}/tls.key", f"--trusted-ca-file={tls}/ca.crt"]
        # At the usual cost, a busy machine checks the password more slowly than a node waits for.
        command += ["--bcrypt-cost=4"]
        context = ssl.create_default_context(cafile=tls / "ca.crt")
        context.load_cert_chain(tls / "tls.crt", tls / "tls.key")
        self.start(command).until(lambda: fetch(f"{url}/health", context=context)[0] == 200)
        for path, body in [
            ("user/add", {"name": "root", "password": password}),
            ("user/grant", {"user": "root", "role": "root"}),
            ("enable", {}),
        ]:
            status, text = fetch(f"{url}/v3/auth/{path}", body, context=context)
            self.assertEqual(status, 200, text)
        return url

    def test_mutual_tls_with_existing_stores_and_secrets(self):
        # It names no address, so nodes must check each other by the Service's name.
        tls = self.certificates("DNS:tassel.flows.svc,DNS:localhost")
        etcd_tls = self.certificates("IP:127.0.0.1")
        etcd = self.secured_etcd(etcd_tls, "open sesame")
        token = "a" * 32
        secrets = {
            "database": {"url": self.database()},
            "database-tls": {},
            "etcd-tls": files(etcd_tls),
            "etcd-password": {"password": "open sesame"},
            "own-tokens": {"tokens": f"admin operator {token}\nnode peers {'n' * 32}\n", "admin": token},
            "nodes-tls": files(tls),
        }
        namespace = Namespace(self, render("everything.yaml", f'etcd.endpoints=["{etcd}"]'), secrets)
        pods = self.start_nodes(namespace, 2)
        address = f"localhost:{pods[0].ports['api']}"
        anonymous = [f"--address=https://{address}", f"--token={token}", f"--tls-ca={tls}/ca.crt"]
        self.assert_balanced(2, *anonymous, f"--tls-cert={tls}/tls.crt", f"--tls-key={tls}/tls.key")
        self.assert_bench_runs(namespace, address)
        with self.assertRaises(Failed):
            run(TASSEL, "cluster", *anonymous)
        self.assertEqual([pod.process.stop() for pod in pods], [0, 0])
