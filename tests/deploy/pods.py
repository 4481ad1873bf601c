"""Runs a rendered pod as a process on loopback, with the kubelet's part played here.

Only a container's addresses and mount points change. Its arguments, environment and Secrets are the chart's.
"""

import re

from generator import generate_secrets
from support import TASSEL, fetch, free_port


def translate(text, replacements):
    longest_first = sorted(replacements, key=len, reverse=True)
    return re.sub("|".join(map(re.escape, longest_first)), lambda found: replacements[found[0]], text)


class Namespace:
    def __init__(self, case, objects, secrets=None):
        self.case = case
        self.objects = objects
        self.secrets = generate_secrets(case, objects) | (secrets or {})
        self.routes = {}

    def route(self, service, address):
        """Sends the Service's traffic to an address."""
        found = self.objects[f"Service/{service}"]
        [port] = found["spec"]["ports"]
        for host in (service, f"{service}.{found['metadata']['namespace']}.svc"):
            self.routes[f"{host}:{port['port']}"] = address

    def environment(self, workload):
        return {variable["name"]: self.value(variable) for variable in container(self.objects[workload]).get("env", [])}

    def value(self, variable):
        match variable:
            case {"value": value}:
                return value
            case {"valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}:
                return "127.0.0.1"
            case {"valueFrom": {"secretKeyRef": {"name": name, "key": key}}}:
                return self.secrets[name][key]
        raise ValueError(variable)

    def volume(self, volume):
        folder = self.case.folder()
        if secret := volume.get("secret"):
            data = self.secrets[secret["secretName"]]
            for item in secret.get("items", [{"key": key, "path": key} for key in data]):
                (folder / item["path"]).write_text(data[item["key"]])
        return str(folder)

    def get_authority_file(self):
        """The path of a file with the generated authority's certificate."""
        return self.volume({"secret": {"secretName": "tassel-node-tls"}}) + "/ca.crt"

    def start(self, workload):
        return Pod(self, workload)


def container(workload):
    [only] = workload["spec"]["template"]["spec"]["containers"]
    return only


class Pod:
    def __init__(self, namespace, workload):
        spec = namespace.objects[workload]["spec"]["template"]["spec"]
        self.container = container(namespace.objects[workload])
        environment = namespace.environment(workload)
        volumes = {volume["name"]: namespace.volume(volume) for volume in spec["volumes"]}
        declared = self.container.get("ports", [])
        self.ports = {port["name"]: free_port() for port in declared}
        replacements = {
            "0.0.0.0": "127.0.0.1",
            **{f":{port['containerPort']}": f":{self.ports[port['name']]}" for port in declared},
            **{f"$({name})": value for name, value in environment.items()},
            **{mount["mountPath"]: volumes[mount["name"]] for mount in self.container["volumeMounts"]},
            **namespace.routes,
        }
        command = self.container.get("command", [TASSEL]) + self.container["args"]
        self.process = namespace.case.start([translate(part, replacements) for part in command], environment)

    def address(self, port):
        return f"127.0.0.1:{self.ports[port]}"

    def probe(self, kind):
        request = self.container[f"{kind}Probe"]["httpGet"]
        return fetch(f"http://{self.address(request['port'])}{request['path']}")[0]

    def ready(self):
        self.process.until(lambda: self.probe("readiness") == 200)
        return self
