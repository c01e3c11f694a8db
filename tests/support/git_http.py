"""A private git remote: `git_http.py FOLDER USER:PASSWORD` serves git's HTTP protocol on port 8080.

Run so, it listens on every address, and is for a `Lab` alone.
"""

import base64
import os
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def answer_as_git(handler, folder, env):
    body = handler.rfile.read(int(handler.headers.get("content-length", 0)))
    path, _, query = handler.path.partition("?")
    cgi = {
        "GIT_PROJECT_ROOT": str(folder),
        "GIT_HTTP_EXPORT_ALL": "1",
        "REMOTE_USER": "known",
        "REQUEST_METHOD": handler.command,
        "PATH_INFO": path,
        "QUERY_STRING": query,
        "CONTENT_TYPE": handler.headers.get("content-type", ""),
        "HTTP_CONTENT_ENCODING": handler.headers.get("content-encoding", ""),
        "GIT_PROTOCOL": handler.headers.get("git-protocol", ""),
    }
    backend = ["git", "http-backend"]
    reply = subprocess.run(backend, input=body, env=env | cgi, stdout=subprocess.PIPE)
    handler.wfile.write(b"HTTP/1.0 200 OK\r\n" + reply.stdout)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        login = base64.b64encode(sys.argv[2].encode()).decode()
        if self.headers["authorization"] == f"Basic {login}":
            answer_as_git(self, sys.argv[1], os.environ)
        else:
            self.rfile.read(int(self.headers.get("content-length", 0)))
            self.wfile.write(b"HTTP/1.0 401 Who?\r\nWWW-Authenticate: Basic realm=git\r\n\r\n")

    do_POST = do_GET


if __name__ == "__main__":
    ThreadingHTTPServer(("", 8080), Handler).serve_forever()
