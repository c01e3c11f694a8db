"""Reads a Redis URL once, so that redis-py and Celery reach the same server in the same way."""

import ssl
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import SplitResult, parse_qsl, quote, unquote, urlsplit

_FORMS = "redis://HOST, rediss://HOST, unix://PATH or redis+sentinel://HOST,HOST/SERVICE"
_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
_OPTIONS = (*_FILES, "ssl_cert_reqs", "ssl_check_hostname", "sentinel_password", "db")
_ENCODE = "percent-encode a password's special characters: / is %2F, # is %23 and @ is %40"


@dataclass(frozen=True)
class Address:
    hosts: list[tuple[str, int]]
    socket: str | None
    service: str | None
    """With this, `hosts` are the Sentinels that know where it is."""
    db: int
    username: str | None
    password: str | None = field(repr=False)
    sentinel_password: str | None = field(repr=False)
    tls: dict[str, Any]

    @staticmethod
    def parse(url: str) -> "Address":
        """Raises ValueError, with a message that does not repeat the URL: it can be secret."""
        parts = _split(url.strip())
        scheme, _, through = parts.scheme.partition("+")
        if scheme not in ("redis", "rediss", "unix") or through not in ("", "sentinel"):
            raise ValueError(f"it must look like {_FORMS}")
        if "@" in parts.path + parts.query + parts.fragment and scheme != "unix":
            raise ValueError(_ENCODE)
        options = dict(parse_qsl(parts.query))
        if unknown := options.keys() - set(_OPTIONS):
            raise ValueError(f"there is no option {min(unknown)}; there are {', '.join(_OPTIONS)}")
        steps = [] if scheme == "unix" else [unquote(one) for one in parts.path.split("/") if one]
        if through and not steps:
            raise ValueError("name the service that the Sentinels watch, after their hosts")
        service = steps.pop(0) if through else None
        db = "/".join(steps) or options.get("db", "0")
        if not db.isdecimal():
            raise ValueError("its database must be a number")
        hosts = [_split(f"//{one}") for one in parts.netloc.rpartition("@")[2].split(",")]
        if len(hosts) > 1 and not through:
            raise ValueError("only Sentinels can be several; Redis Cluster is not supported")
        return Address(
            hosts=[_place(host, 26379 if through else 6379) for host in hosts],
            socket=unquote(parts.path) if scheme == "unix" else None,
            service=service,
            db=int(db),
            username=unquote(parts.username or "") or None,
            password=unquote(parts.password or "") or None,
            sentinel_password=options.get("sentinel_password"),
            tls=_tls(options) if scheme == "rediss" else {},
        )

    @property
    def for_celery(self) -> str:
        user, password = (quote(part or "", safe="") for part in (self.username, self.password))
        login = f"{user}:{password}@" if password else ""
        if self.socket:
            return f"redis+socket://{login}{self.socket}?virtual_host={self.db}"
        scheme = "sentinel" if self.service else "rediss" if self.tls else "redis"
        places = (f"[{h}]:{port}" if ":" in h else f"{h}:{port}" for h, port in self.hosts)
        return ";".join(f"{scheme}://{login}{place}/{self.db}" for place in places)


def _split(url: str) -> SplitResult:
    try:
        return urlsplit(url)
    except ValueError:  # Its own words quote the part that it cannot read.
        raise ValueError(f"it is not a URL; {_ENCODE}") from None


def _place(host: SplitResult, usual_port: int) -> tuple[str, int]:
    try:
        return host.hostname or "localhost", host.port or usual_port
    except ValueError:
        raise ValueError("its port must be a number, up to 65535") from None


def _tls(options: dict[str, str]) -> dict[str, Any]:
    """The server is verified unless the URL says otherwise. Celery's own default is not to."""
    verify = options.get("ssl_cert_reqs", "").lower() not in ("none", "cert_none")
    by_name = verify and options.get("ssl_check_hostname", "").lower() != "false"
    return {
        "ssl_cert_reqs": ssl.CERT_REQUIRED if verify else ssl.CERT_NONE,
        "ssl_check_hostname": by_name,
        **{name: options[name] for name in _FILES if name in options},
    }
