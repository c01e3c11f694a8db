"""A private git remote: `git_http.py FOLDER USER:PASSWORD` serves git's HTTP protocol on port 8080.

It listens on every address, so it is for a `Lab` alone.
"""

import base64
import os
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if (
            self.headers["authorization"]
            != f"Basic {base64.b64encode(sys.argv[2].encode()).decode()}"
        ):
            self.wfile.write(b"HTTP/1.0 401 Who?\r\nWWW-Authenticate: Basic realm=git\r\n\r\n")
            return
        path, _, query = self.path.partition("?")
        cgi = {
            "GIT_PROJECT_ROOT": sys.argv[1],
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "known",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("content-type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("content-encoding", ""),
            "GIT_PROTOCOL": self.headers.get("git-protocol", ""),
        }
        backend = ["git", "http-backend"]
        reply = subprocess.run(backend, input=body, env=os.environ | cgi, stdout=subprocess.PIPE)
        self.wfile.write(b"HTTP/1.0 200 OK\r\n" + reply.stdout)

    do_POST = do_GET


ThreadingHTTPServer(("", 8080), Handler).serve_forever()
