"""Runs the chart's Job that fills its empty Secrets, and stands in for the API server where there is none."""

import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from support import TASSEL


def find_generator_job(objects):
    return next((each for name, each in objects.items() if name.startswith("Job/") and "-gen-" in name), None)


def start_generator(case, job, port, authority, token):
    """Gives it the variables and service account files that a kubelet would."""
    directory = case.folder()
    for name, text in {"ca.crt": authority.read_text(), "namespace": "flows", "token": token}.items():
        (directory / name).write_text(text)
    [container] = job["spec"]["template"]["spec"]["containers"]
    environment = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(port)}
    return case.start([TASSEL, *container["args"], f"--service-account={directory}"], environment)


def generate_secrets(case, objects):
    """The data of each Secret after a first run, by name. test_install.py runs the Job against a real API server."""
    job, secrets = find_generator_job(objects), {}
    if not job:
        return secrets

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = json.dumps(objects[f"Secret/{self.get_secret_name()}"]).encode()
            self.send_response_only(200)
            self.send_header("content-length", len(body))
            self.end_headers()
            self.wfile.write(body)

        def do_PATCH(self):
            patch = json.loads(self.rfile.read(int(self.headers["content-length"])))
            secrets[self.get_secret_name()] = patch["stringData"]
            self.do_GET()

        def get_secret_name(self):
            return self.path.removeprefix("/api/v1/namespaces/flows/secrets/")

    tls, context = case.certificates("IP:127.0.0.1"), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tls / "tls.crt", tls / "tls.key")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        process = start_generator(case, job, server.server_port, tls / "ca.crt", "token")
        exit_code = process.wait()
        server.shutdown()
    case.assertEqual(exit_code, 0, process.log())
    return secrets
