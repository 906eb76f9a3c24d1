"""An OTLP collector on loopback, which reads spans with OpenTelemetry's own messages.

Prints its port, appends each span to `spans.jsonl`, and stops when stdin ends.
"""

import gzip
import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
)
from opentelemetry.proto.trace.v1.trace_pb2 import Span


def table(attributes):
    return {
        it.key: getattr(it.value, it.value.WhichOneof("value")) for it in attributes
    }


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        if self.headers.get("content-encoding") == "gzip":
            body = gzip.decompress(body)
        assert self.path == "/v1/traces"
        with open("spans.jsonl", "a") as log:
            for source in ExportTraceServiceRequest.FromString(body).resource_spans:
                for span in (it for scope in source.scope_spans for it in scope.spans):
                    seen = {
                        "name": span.name,
                        "kind": Span.SpanKind.Name(span.kind),
                        "trace": span.trace_id.hex(),
                        "id": span.span_id.hex(),
                        "parent": span.parent_span_id.hex(),
                        "attributes": table(span.attributes),
                        "resource": table(source.resource.attributes),
                        "key": self.headers.get("x-key"),
                        "whole": str(span),
                    }
                    log.write(json.dumps(seen) + "\n")
        self.send_response(200)
        self.send_header("content-length", "0")
        self.end_headers()


server = HTTPServer(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(server.server_port, flush=True)
sys.stdin.read()
