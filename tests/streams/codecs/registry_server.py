"""A Schema Registry on loopback, with the few calls that AVE makes, and a switch for outages."""

import json
import threading
import uuid
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlparse

import avro.schema
from avro.compatibility import ReaderWriterCompatibilityChecker, SchemaCompatibilityType


def can_read(reader, writer):
    """Apache Avro's own check of two schemas' texts, which a registry's default, BACKWARD, applies to a new version."""
    result = ReaderWriterCompatibilityChecker().get_compatibility(avro.schema.parse(reader), avro.schema.parse(writer))
    return result.compatibility is SchemaCompatibilityType.compatible


class Registry(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.schemas, self.subjects, self.requests = [], {}, 0
        self.outage = None
        """None, "hang up", or the (status, body) to answer with."""
        self.config = {"url": f"http://127.0.0.1:{self.server_port}", "retries.wait.ms": 1}

    def add(self, schema, subject="test", **extra):
        entry = {"schema": schema if isinstance(schema, str) else json.dumps(schema), **extra}
        if entry not in self.schemas:
            self.schemas.append(entry)
        schema_id = self.schemas.index(entry) + 1
        self.subjects.setdefault(subject, []).append(schema_id)
        return schema_id

    def answer(self, path, body):
        match path:
            case ["schemas", "ids", number] if 0 < int(number) <= len(self.schemas):
                return 200, self.schemas[int(number) - 1]
            case ["subjects", subject, "versions"] if body:
                held = [self.schemas[number - 1]["schema"] for number in self.subjects.get(subject, ())]
                if held and not can_read(body["schema"], held[-1]):
                    return 409, {"error_code": 409, "message": "incompatible with an earlier schema"}
                schema_id = self.add(body["schema"], subject)
                return 200, {"id": schema_id, "guid": str(uuid.UUID(int=schema_id)), "schema": body["schema"]}
            case ["schemas", "guids", guid] if 0 < uuid.UUID(guid).int <= len(self.schemas):
                return 200, {"guid": guid, **self.schemas[uuid.UUID(guid).int - 1]}
            case ["subjects", subject, "versions", version] if subject in self.subjects:
                schema_id = self.subjects[subject][int(version) - 1]
                return 200, {
                    "subject": subject,
                    "version": int(version),
                    "id": schema_id,
                    **self.schemas[schema_id - 1],
                }
        return 404, {"error_code": 40403, "message": "Schema not found"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        registry = self.server
        registry.requests += 1
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        if registry.outage == "hang up":
            return
        path = [unquote(part) for part in urlparse(self.path).path.split("/")[1:]]
        status, answer = registry.outage or registry.answer(path, body)
        data = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_GET

    def log_message(self, *args):
        pass


@contextmanager
def running_registry():
    with Registry() as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.02,))
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()
