"""Opens listening sockets."""

import socket

from wavelease.errors import Code, WaveleaseError


def listen(host: str, port: int) -> socket.socket:
    """Port 0 picks a free one."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        message = f"Cannot listen on {host}:{port}: {error.strerror}. Pick another with --port."
        raise WaveleaseError(Code.UNAVAILABLE, message) from None
    # Connections inherit this. Without it, each reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def free_port() -> int:
    """A port for a server that is yet to start, and that binds with SO_REUSEADDR.

    The port's side of a connection is closed first, which leaves it in TIME_WAIT. For that minute
    Linux gives it to nobody who asks for just any port.
    """
    with listen("127.0.0.1", 0) as listener, socket.create_connection(listener.getsockname()):
        listener.accept()[0].close()
        return int(listener.getsockname()[1])


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
