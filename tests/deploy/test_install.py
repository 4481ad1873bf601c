"""Installs and upgrades against a real API server, under the restricted pod security level. No pod starts."""

import json
import os
import secrets

import yaml

from generator import find_generator_job, start_generator
from pods import container
from support import CHART, HERE, TASSEL, Case, Failed, by_name, decoded, free_port, passes, render, run


class Install(Case):
    def setUp(self):
        folder, tls, port, token = self.folder(), self.certificates("IP:127.0.0.1"), free_port(), secrets.token_hex()
        (folder / "tokens").write_text(f"{token},tester,tester,system:masters\n")
        flags = {
            "etcd-servers": os.environ["TASSEL_TEST_ETCD"],
            "etcd-prefix": f"/chart-{secrets.token_hex(8)}",
            # The etcd is shared with other tests.
            "etcd-compaction-interval": 0,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": port,
            "endpoint-reconciler-type": "none",
            "service-cluster-ip-range": "10.0.0.0/24",
            "tls-cert-file": tls / "tls.crt",
            "tls-private-key-file": tls / "tls.key",
            "token-auth-file": folder / "tokens",
            "authorization-mode": "RBAC",
            "service-account-issuer": "tests",
            "service-account-key-file": tls / "tls.key",
            "service-account-signing-key-file": tls / "tls.key",
        }
        server = self.start(["kube-apiserver", *(f"--{name}={value}" for name, value in flags.items())])
        cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(tls / "ca.crt")}
        config = {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        (folder / "kubeconfig").write_text(json.dumps(config))
        self.port, self.authority = port, tls / "ca.crt"
        self.target = [f"--kubeconfig={folder}/kubeconfig", "--namespace=flows"]
        server.until(lambda: passes("kubectl", *self.target, "get", "--raw=/readyz"))
        self.kubectl("create", "namespace", "flows")
        levels = [f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn")]
        self.kubectl("label", "namespace", "flows", *levels)

    def kubectl(self, *arguments, input=None):
        return run("kubectl", *self.target, "--warnings-as-errors", *arguments, input=input)

    def get(self, name):
        return json.loads(self.kubectl("get", name, "--output=json"))

    def install(self, values, *settings, release="tassel"):
        flags = [f"--set={setting}" for setting in settings]
        notes = run("helm", *self.target, "upgrade", "--install", release, CHART, "--values", HERE / values, *flags)
        manifest = run("helm", *self.target, "get", "manifest", release)
        # Helm lets warnings pass.
        self.kubectl("apply", "--server-side", "--force-conflicts", "--dry-run=server", "--filename=-", input=manifest)
        for workload in by_name(yaml.safe_load_all(manifest)).values():
            if "template" in workload.get("spec", {}):
                self.admit_a_pod_of(workload)
        return notes

    def admit_a_pod_of(self, workload):
        """Does what a controller would: the level is enforced on pods alone."""
        template = workload["spec"]["template"]
        for claim in workload["spec"].get("volumeClaimTemplates", []):
            name = claim["metadata"]["name"]
            template["spec"]["volumes"].append({"name": name, "persistentVolumeClaim": {"claimName": name}})
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": template["metadata"] | {"name": "a"}}
        self.kubectl("create", "--dry-run=server", "--filename=-", input=json.dumps(template | pod))

    def read_generated_secrets(self):
        return [decoded(self.get(f"secret/tassel-{name}")) for name in ("tokens", "postgres", "node-tls")]

    def test_a_trial_keeps_its_secrets_through_upgrades(self):
        self.assertIn("https://tassel.flows.svc:7700", self.install("trial.yaml", "bench.enabled=true"))
        tokens, password, certificate = self.read_generated_secrets()
        pods = self.get("deployment/tassel")["spec"]["template"]

        self.assertIn("job/tassel-bench-2", self.install("trial.yaml", "bench.enabled=true", "replicas=5"))
        self.assertEqual(self.read_generated_secrets(), [tokens, password, certificate])
        self.assertEqual(self.get("deployment/tassel")["spec"]["replicas"], 5)
        self.assertEqual(self.get("deployment/tassel")["spec"]["template"], pods)
        self.assertEqual([job["metadata"]["name"] for job in self.get("jobs")["items"]], ["tassel-bench-2"])

        self.kubectl("patch", "secret/tassel-tokens", "--type=json", '--patch=[{"op":"remove","path":"/data/worker"}]')
        self.install("trial.yaml", "image.tag=next", "autoscaling.enabled=true")
        self.assertEqual(container(self.get("deployment/tassel"))["image"], "tassel:next")
        rotated = self.read_generated_secrets()[0]
        self.assertEqual({key for key in tokens if tokens[key] != rotated[key]}, {"worker", "tokens"})

        run("helm", *self.target, "uninstall", "tassel")
        self.install("trial.yaml")
        self.assertEqual(self.read_generated_secrets()[1], password)

    def test_a_node_serves_with_the_certificate_that_helm_generates(self):
        self.install("trial.yaml")
        directory, address = self.folder(), f"127.0.0.1:{free_port()}"
        for name, text in self.read_generated_secrets()[2].items():
            (directory / name).write_text(text)
        tls = [f"--tls-cert={directory}/tls.crt", f"--tls-key={directory}/tls.key"]
        node = self.start([TASSEL, "serve", f"--listen={address}", f"--data={directory}/data", *tls])
        node.until(lambda: passes(TASSEL, "cluster", f"--address={address}", f"--tls-ca={directory}/ca.crt"))

    def test_an_upgrade_keeps_plaintext_and_the_postgres_version_of_an_earlier_release(self):
        # These leave the objects as version 0.1.0 of the chart made them.
        self.install("trial.yaml", "tls.enabled=false", "postgres.trial.image=postgres:17")
        self.kubectl("annotate", "secret/tassel-postgres", "tassel/postgres-image-")
        for _ in range(2):
            self.assertIn("http://tassel.flows.svc:7700", self.install("trial.yaml"))
            self.assertNotIn("--tls-cert", json.dumps(self.get("deployment/tassel")))
            self.assertEqual(container(self.get("statefulset/tassel-postgres"))["image"], "postgres:17")
        for settings in (["tls.enabled=true"], []):
            self.assertIn("https://tassel.flows.svc:7700", self.install("trial.yaml", *settings))

    def test_rendered_manifests_keep_their_secrets_through_every_apply(self):
        def apply_and_generate(*settings):
            objects = render("trial.yaml", *settings)
            self.kubectl("apply", "--filename=-", input=yaml.safe_dump_all(objects.values()))
            job = find_generator_job(objects)
            self.admit_a_pod_of(job)
            token = self.kubectl("create", "token", job["spec"]["template"]["spec"]["serviceAccountName"])
            process = start_generator(self, job, self.port, self.authority, token)
            self.assertEqual(process.wait(), 0, process.log())
            return self.read_generated_secrets()

        tokens, password, certificate = apply_and_generate()
        self.assertEqual(apply_and_generate('image.tag="next"'), [tokens, password, certificate])
        self.kubectl("patch", "secret/tassel-tokens", "--type=json", '--patch=[{"op":"remove","path":"/data/worker"}]')
        rotated = apply_and_generate()[0]
        self.assertEqual({key for key in tokens if tokens[key] != rotated[key]}, {"worker", "tokens"})
        account = "--as=system:serviceaccount:flows:tassel-generate"
        with self.assertRaisesRegex(Failed, "Forbidden"):
            self.kubectl("get", "secret/another", account)

    def test_every_option_installs_and_upgrades(self):
        self.kubectl("create", "--filename", HERE / "service-monitors.yaml")
        self.kubectl("wait", "--for=condition=Established", "--filename", HERE / "service-monitors.yaml")
        self.install("everything.yaml", release="orders")
        self.install("everything.yaml", "node.ipFamily=IPv6", "tls.mutual=false", "tls.caKey=", release="orders")
        self.assertEqual(self.get("hpa/orders-tassel")["spec"]["scaleTargetRef"]["name"], "orders-tassel")
        self.install("trial.yaml", "bench.enabled=true", release="a" * 53)

    def test_the_level_is_really_enforced(self):
        with self.assertRaisesRegex(Failed, 'violate PodSecurity "restricted'):
            self.install("trial.yaml", "securityContext.allowPrivilegeEscalation=true")
