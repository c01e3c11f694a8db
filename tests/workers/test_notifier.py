import socket
import threading
import time
from contextlib import suppress

from workers.policy import notifier


def test_a_receiver_that_answers_for_ever_is_given_up(monkeypatch):
    def trickle():
        with server.accept()[0] as caller, suppress(OSError):
            caller.sendall(b"HTTP/1.1 200 OK\r\nslowly: ")
            while True:
                caller.sendall(b"x")
                time.sleep(0.02)

    monkeypatch.setattr(notifier, "_TIMEOUT", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=trickle, daemon=True).start()
        url = f"http://127.0.0.1:{server.getsockname()[1]}/"
        assert notifier._post(url, "whsec_c2VjcmV0", "id", b"{}") == "TimeoutError"
