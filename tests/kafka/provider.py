"""An OIDC provider on loopback, which grants the unsigned tokens that the test broker takes."""

import base64
import json
import ssl
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote_plus

CLIENT_ID, SECRET = "ave worker", "correct+horse:battery"


def unsigned_token(life_s, scope="kafka"):
    claims = {"sub": "token-holder", "scope": scope, "iat": time.time() - 1, "exp": time.time() + life_s}
    parts = [base64.urlsafe_b64encode(json.dumps(part).encode()).decode() for part in ({"alg": "none"}, claims)]
    return "".join(part.rstrip("=") + "." for part in parts)


class Provider(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, certificate):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}/token"
        self.life_s, self.granted, self.forms = 3600, [], []
        self.outage = None
        """None, or the status and the body to answer with."""
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)

    def answer(self, login, form):
        self.forms.append(form)
        if self.outage:
            return self.outage
        if login != [CLIENT_ID, SECRET] or form["grant_type"] != "client_credentials":
            return 401, {"error": "invalid_client", "error_description": f"{login} is unknown"}
        self.granted.append(unsigned_token(self.life_s, form.get("scope", "nothing")))
        return 200, {"access_token": self.granted[-1], "token_type": "Bearer", "expires_in": self.life_s}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()))
        login = base64.b64decode(self.headers["Authorization"].removeprefix("Basic ")).decode()
        status, body = self.server.answer([unquote_plus(part) for part in login.split(":")], form)
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST

    def log_message(self, *args):
        pass


@contextmanager
def running_provider(certificate=None):
    with Provider(certificate) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.02,))
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()
