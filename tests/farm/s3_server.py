"""moto's S3 server with faults, controlled by files: python -m tests.farm.s3_server HOST DIRECTORY

DIRECTORY/allowed holds the number of records that it stores before it blocks writers. While
DIRECTORY/outage exists, it fails every request: before serving it, or after for "late".
"""

import logging
import sys
import threading
import time
from pathlib import Path

from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server
from werkzeug.test import Client
from werkzeug.wrappers import Request, Response

PORT = 9000


def main(host, directory):
    moto, lock = DomainDispatcherApplication(create_backend_app), threading.Lock()
    Client(moto).put("/bucket", headers={"Host": f"{host}:{PORT}"})

    def read_outage():
        try:
            return (directory / "outage").read_text()
        except FileNotFoundError:
            return ""

    def should_delay(request):
        record_count = len(list((directory / "records").iterdir()))
        is_record = request.method == "PUT" and "/records/" in request.path
        return is_record and record_count >= int((directory / "allowed").read_text() or 0)

    @Request.application
    def handle_request(request):
        while True:
            with lock:  # moto's conditional writes are not atomic by themselves
                if (fault := read_outage()) or not should_delay(request):
                    return create_response(request, fault)
            time.sleep(0.05)

    def create_response(request, fault):
        if fault in ("", "late"):
            response = Response.from_app(moto, request.environ, buffered=True)
            if (
                request.method == "PUT"
                and "/records/" in request.path
                and response.status_code < 300
            ):
                (directory / "records" / Path(request.path).name).write_text(request.remote_addr)
        if fault:
            with (directory / "refused").open("a") as refused:
                refused.write("x")
            return Response("<Error><Code>InternalError</Code></Error>", 500)
        return response

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server(host, PORT, handle_request, threaded=True)
    (directory / "ready").touch()
    server.serve_forever()


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
