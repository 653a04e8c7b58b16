"""The messages between a parent and its child Blender: one JSON object per line.

    request   to the child   function, arguments, timeout
    progress  to the parent  any fields; also shows that the child is not hung
    log       to the parent  text, for the user
    result    to the parent  value; ends the request
    error     to the parent  text, exception_types; ends the request

Large data, such as a shard, is passed as a file in the child's temporary directory.
"""

import json
import os
import threading
from typing import Any, BinaryIO, Literal

Message = dict[str, Any]
MessageType = Literal["request", "progress", "log", "result", "error"]

_PREFIX = b"lumifarm:"  # the Blender program prints to the same pipe while it starts
_reply_stream: BinaryIO | None = None
_reply_lock = threading.RLock()  # Cycles reports progress from its own thread


def encode_message(message_type: MessageType, **fields: Any) -> bytes:
    """Paths are encoded as strings."""
    text = json.dumps({"type": message_type, **fields}, default=os.fspath)
    return b"\n" + _PREFIX + text.encode() + b"\n"


def decode_message(line: bytes) -> Message | None:
    """Return None for a truncated line and for other output."""
    is_message = line.startswith(_PREFIX) and line.endswith(b"\n")
    return json.loads(line.removeprefix(_PREFIX)) if is_message else None


def open_reply_stream() -> None:
    """In the child: reserve standard output for messages, and send other output to the log."""
    global _reply_stream
    _reply_stream = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)


def send_reply(message_type: MessageType, **fields: Any) -> None:
    """In the child: send a message to the parent, or exit if the parent has exited."""
    assert _reply_stream, "open_reply_stream was not called"
    data = encode_message(message_type, **fields)
    with _reply_lock:
        try:
            _reply_stream.write(data)
            _reply_stream.flush()
        except OSError:
            os._exit(1)
