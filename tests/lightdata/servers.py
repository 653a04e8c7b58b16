"""Loopback servers for the tests of remote stores."""

import contextlib
import functools
import socket
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer


@contextlib.contextmanager
def open_silent_server():
    """Yield the address of a socket that accepts connections and never replies."""
    with socket.create_server(("127.0.0.1", 0), backlog=128) as listener:
        yield f"127.0.0.1:{listener.getsockname()[1]}"


@contextlib.contextmanager
def serve_directory(directory, index_status=200, stalled_suffix=None):
    """Yield the address of an HTTP server that ignores ranges, as `python -m http.server` does.

    It answers for a directory with `index_status`, and never for a path with `stalled_suffix`.
    """
    stopped = threading.Event()

    class Handler(SimpleHTTPRequestHandler):
        def send_head(self):
            if stalled_suffix and self.path.endswith(stalled_suffix):
                stopped.wait()
                return None
            return super().send_head()

        def list_directory(self, path):
            if index_status == 200:
                return super().list_directory(path)
            return self.send_error(index_status)

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    with Server(("127.0.0.1", 0), functools.partial(Handler, directory=directory)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            stopped.set()
            server.shutdown()
