import ssl

import pytest

from broker.address import Address
from broker.app import create_app
from broker.connection import connect


@pytest.mark.parametrize("scheme", ["redis", "rediss"])
def test_celery_and_the_leases_read_a_url_alike(scheme):
    url = f"{scheme}://ada:p%40ss%2F%3B@db.invalid:7000/3"
    ours = connect(url).connection_pool.connection_kwargs
    theirs = create_app(url).connection_for_write()
    wanted = ("db.invalid", 7000, "ada", "p@ss/;", "3")
    assert (
        ours["host"],
        ours["port"],
        ours["username"],
        ours["password"],
        str(ours["db"]),
    ) == wanted
    assert (
        theirs.hostname,
        theirs.port,
        theirs.userid,
        theirs.password,
        theirs.virtual_host,
    ) == wanted


def test_tls_verifies_the_server_unless_told_not_to():
    def tls(query):
        options = create_app(f"rediss://db.invalid{query}").connection_for_write().ssl
        return options["ssl_cert_reqs"], options["ssl_check_hostname"]

    assert tls("") == (ssl.CERT_REQUIRED, True)
    assert tls("?ssl_cert_reqs=none") == (ssl.CERT_NONE, False)


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("http://:secret@host", "must look like"),
        ("redis://:secret/x@host", "%2F"),
        ("redis://:a[secret]@host", "percent-encode"),
        ("redis://ada:secret", "port must be"),
        ("redis://:secret@a,b", "only Sentinels"),
        ("redis+sentinel://:secret@a,b", "name the service"),
        ("redis://:secret@host/first", "must be a number"),
        ("rediss://:secret@host?ca=x", "no option ca"),
    ],
)
def test_a_bad_url_is_refused_without_being_repeated(url, words):
    with pytest.raises(ValueError, match=words) as refusal:
        Address.parse(url)
    assert "secret" not in str(refusal.value)
