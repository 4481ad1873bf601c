"""What the chart renders, and what it refuses."""

import re

from generator import generate_secrets
from pods import container
from support import CHART, HERE, ROOT, Case, Failed, render, run


class Templates(Case):
    def test_lint(self):
        for values in ("trial.yaml", "everything.yaml"):
            run("helm", "lint", "--strict", CHART, "--values", HERE / values)

    def test_the_chart_has_the_version_of_the_workspace(self):
        version = re.search(r'^version = "(.*)"', (ROOT / "Cargo.toml").read_text(), re.MULTILINE)[1]
        objects = render("trial.yaml")
        self.assertEqual(container(objects["Deployment/tassel"])["image"], f"tassel:{version}")
        self.assertEqual(container(objects["Deployment/tassel-etcd"])["image"], f"tassel-etcd:{version}")

    def test_bad_values_are_refused_by_name(self):
        for values, setting, cause in [
            ("trial.yaml", 'image.repository=""', "set image.repository"),
            ("trial.yaml", "postgres.trial.enabled=false", "either postgres.existingSecret"),
            ("trial.yaml", 'postgres.existingSecret="a"', "either postgres.existingSecret"),
            ("trial.yaml", "etcd.trial.enabled=false", "either etcd.endpoints"),
            ("trial.yaml", 'etcd.tlsSecret="a"', "trial etcd takes no"),
            ("trial.yaml", "tls.mutual=true", "tls.mutual needs"),
            ("trial.yaml", "replica=2", "replica"),
            ("trial.yaml", "node.lanes=65", "lanes"),
            ("trial.yaml", "service.port=70000", "port"),
            ("everything.yaml", 'etcd.endpoints=["etcd:2379"]', "endpoints"),
            ("everything.yaml", "tls.enabled=false", "tls.enabled is false"),
            ("everything.yaml", 'etcd.user=""', "etcd.user and etcd.passwordSecret"),
            ("everything.yaml", 'etcd.tlsSecret=""', "etcd.clientCertificate needs"),
            ("everything.yaml", "autoscaling.minReplicas=7", "minReplicas is above"),
            ("everything.yaml", "resources.requests.cpu=null", "needs resources.requests.cpu"),
        ]:
            with self.subTest(setting), self.assertRaisesRegex(Failed, cause):
                render(values, setting)

    def test_every_render_is_the_same_and_holds_no_secret(self):
        objects = render("trial.yaml")
        self.assertEqual(objects, render("trial.yaml"))
        self.assertEqual([each.get("data") for each in objects.values() if each["kind"] == "Secret"], [None] * 3)

    def test_every_install_has_tokens_of_its_own(self):
        secrets = [generate_secrets(self, render("trial.yaml"))["tassel-tokens"] for _ in range(2)]
        for secret in secrets:
            lines = secret.pop("tokens").splitlines()
            self.assertCountEqual(lines, [f"{role} {role} {token}" for role, token in secret.items()])
        self.assertEqual(len({token for secret in secrets for token in secret.values()}), 10)

    def test_the_image_has_a_volume_for_its_working_directory(self):
        lines = (ROOT / "deploy/image/Dockerfile").read_text().splitlines()
        self.assertLessEqual({"WORKDIR /var/lib/tassel", "VOLUME /var/lib/tassel"}, set(lines))

    def test_existing_stores_and_secrets_leave_only_the_nodes(self):
        kinds = "Deployment Service ServiceAccount PodDisruptionBudget HorizontalPodAutoscaler NetworkPolicy"
        expected = [f"{kind}/tassel" for kind in kinds.split()]
        expected += ["ServiceMonitor/tassel", "Service/tassel-metrics", "Job/tassel-bench-1"]
        objects = render("everything.yaml")
        self.assertCountEqual(objects, expected)
        self.assertNotIn("replicas", objects["Deployment/tassel"]["spec"])
        self.assertIn("--cache-mb=1000000", container(objects["Deployment/tassel"])["args"])

    def test_each_selector_picks_only_what_it_is_for(self):
        objects = render("trial.yaml", "bench.enabled=true", "networkPolicy.enabled=true", 'podLabels={"a":"b"}')
        pods = {name: each["spec"]["template"] for name, each in objects.items() if "template" in each.get("spec", {})}

        def picked(labels):
            return [name for name, pod in pods.items() if labels.items() <= pod["metadata"]["labels"].items()]

        nodes = ["Deployment/tassel"]
        self.assertEqual(picked(objects["PodDisruptionBudget/tassel"]["spec"]["selector"]["matchLabels"]), nodes)
        self.assertEqual(picked(objects["Service/tassel-metrics"]["spec"]["selector"]), nodes)
        for workload in ("Deployment/tassel", "Deployment/tassel-etcd", "StatefulSet/tassel-postgres"):
            name = workload.partition("/")[2]
            policy = objects[f"NetworkPolicy/{name}"]["spec"]
            self.assertEqual(picked(objects[f"Service/{name}"]["spec"]["selector"]), [workload])
            self.assertEqual(picked(policy["podSelector"]["matchLabels"]), [workload])
            self.assertEqual(picked(policy["ingress"][0]["from"][0]["podSelector"]["matchLabels"]), nodes)
            port = container(objects[workload])["ports"][0]["containerPort"]
            self.assertEqual(policy["ingress"][0]["ports"], [{"port": port}])

    def test_the_monitor_reads_only_the_metrics_service(self):
        objects = render("everything.yaml")
        monitor = objects["ServiceMonitor/tassel"]
        wanted = monitor["spec"]["selector"]["matchLabels"].items()
        services = [each for each in objects.values() if each["kind"] == "Service"]
        [service] = [each for each in services if wanted <= each["metadata"]["labels"].items()]
        self.assertEqual(service["spec"]["ports"][0]["name"], monitor["spec"]["endpoints"][0]["port"])
        self.assertEqual(monitor["metadata"]["labels"]["release"], "prometheus")

    def test_an_empty_list_of_peers_admits_no_one_else(self):
        objects = render("everything.yaml", "networkPolicy.clients=[]", "networkPolicy.monitoring=[]")
        [rule] = objects["NetworkPolicy/tassel"]["spec"]["ingress"]
        components = [peer["podSelector"]["matchLabels"]["app.kubernetes.io/component"] for peer in rule["from"]]
        self.assertEqual(components, ["node", "bench"])

    def test_ipv6_addresses_have_brackets(self):
        arguments = container(render("trial.yaml", 'node.ipFamily="IPv6"')["Deployment/tassel"])["args"]
        self.assertLessEqual({"--listen=[::]:7700", "--advertise=[$(POD_IP)]:7700"}, set(arguments))

    def test_long_release_names_stay_apart(self):
        first, second = (render("trial.yaml", release="a" * 52 + last) for last in "bc")
        self.assertFalse(first.keys() & second.keys())
        # A StatefulSet's name must leave room for a hash in a label of 63 characters.
        self.assertLessEqual(max(len(each["metadata"]["name"]) for each in first.values()), 52)
