"""Headless Chromium, driven over its DevTools pipe: it opens no port and resolves no host name."""

import json
import os
import select
import shutil
import subprocess
from pathlib import Path
from typing import Any

_FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--remote-debugging-pipe",
)
_TIMEOUT_SECONDS = 180
_WAIT_UNTIL_IDLE_SCRIPT = """new Promise(function check(resolve) {
  const busy = document.querySelector("[aria-busy=true]");
  setTimeout(() => (busy ? check(resolve) : resolve()), 5);
})"""


def find_chromium() -> str | None:
    names = (os.environ.get("LUMIFARM_CHROMIUM", "chromium"), "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


class Browser:
    def __init__(self, executable: str, profile_directory: Path) -> None:
        flags = [
            *_FLAGS,
            f"--user-data-dir={profile_directory}",
            *["--no-sandbox"] * (os.geteuid() == 0),
        ]
        # Chromium reads commands from descriptor 3 and writes responses to 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", executable]
        pipe = subprocess.PIPE
        self._process: Any = subprocess.Popen([*command, *flags], 0, stdin=pipe, stdout=pipe)
        self._buffer, self._command_id = b"", 0
        self._session: dict[str, str] = {}
        self.events: list[dict[str, Any]] = []
        target = self.send_command("Target.createTarget", url="about:blank")
        self._session = self.send_command("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Network"):
            self.send_command(f"{domain}.enable")

    def close(self) -> None:
        self._process.stdin.close()  # Chromium exits on EOF
        self._process.wait(_TIMEOUT_SECONDS)
        self._process.stdout.close()

    def send_command(self, method: str, **params: Any) -> Any:
        self._command_id += 1
        message = {"id": self._command_id, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        while (response := self._read_message()).get("id") != self._command_id:
            pass
        assert "error" not in response, response
        return response["result"]

    def open_page(self, page_path: Path) -> None:
        self.events.clear()
        self.send_command("Page.navigate", url=page_path.as_uri())
        while not self.get_events("Page.loadEventFired"):
            self._read_message()
        self.wait_until_idle()

    def get_events(self, method: str) -> list[Any]:
        return [event["params"] for event in self.events if event["method"] == method]

    def evaluate_script(self, script: str) -> Any:
        response = self.send_command(
            "Runtime.evaluate", expression=script, awaitPromise=True, returnByValue=True
        )
        assert "exceptionDetails" not in response, response
        return response["result"].get("value")

    def wait_until_idle(self) -> None:
        """Wait until the page has finished loading and drawing the selected frame."""
        self.evaluate_script(_WAIT_UNTIL_IDLE_SCRIPT)

    def _read_message(self) -> dict[str, Any]:
        while b"\0" not in self._buffer:
            ready, _, _ = select.select([self._process.stdout], [], [], _TIMEOUT_SECONDS)
            chunk = self._process.stdout.read(1 << 20) if ready else b""
            assert chunk, f"Chromium exited, or sent no message for {_TIMEOUT_SECONDS} s"
            self._buffer += chunk
        data, _, self._buffer = self._buffer.partition(b"\0")
        message = json.loads(data)
        if "method" in message:
            self.events.append(message)
        return message
