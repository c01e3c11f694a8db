"""A real nginx that ends TLS in front of a coordinator, as an operator would set it up."""

import subprocess
from contextlib import contextmanager

import trustme

from tests.support.fleet import kill
from tests.support.servers import tool
from tests.support.waiting import until
from wavelease.local.ports import free_port, listening

CONFIG = """
daemon off; master_process off; pid pid; error_log stderr;
user {user} {group};
events {{}}
http {{
  access_log off;
  client_body_temp_path a; proxy_temp_path b;
  fastcgi_temp_path c; uwsgi_temp_path d; scgi_temp_path e;
  server {{
    listen 127.0.0.1:{port} ssl;
    ssl_certificate both.pem; ssl_certificate_key both.pem;
    location / {{ proxy_pass {url}; proxy_set_header X-Forwarded-Proto https; }}
  }}
}}
"""


@contextmanager
def in_front_of(url, folder):
    """Yields its own URL. It rewrites `Host`, as nginx does unless it is told not to."""
    folder.mkdir()
    certificate, port = trustme.CA().issue_cert("127.0.0.1"), free_port()
    certificate.private_key_and_cert_chain_pem.write_to_path(folder / "both.pem")
    (folder / "nginx.conf").write_text(
        CONFIG.format(port=port, url=url, user=folder.owner(), group=folder.group())
    )
    options = ["-e", "stderr", "-p", folder, "-c", folder / "nginx.conf"]
    process = subprocess.Popen([tool("nginx").with_name("sbin") / "nginx", *options])
    try:
        until(lambda: listening(port))
        yield f"https://127.0.0.1:{port}"
    finally:
        kill(process)
