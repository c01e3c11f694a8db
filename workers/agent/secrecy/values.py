"""Tells a secret from an ordinary value, in a variable or in a file."""

import base64
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from urllib.parse import quote, unquote

_SHORTEST = 6
_TELLING_LINE = 16
_PASSWORD_WORD = re.compile(r".*(password|passwd|passphrase)|pass|pwd|pw")
_TOKEN_WORD = re.compile(r".*(secret|token|apikey)")
# These name ordinary things as often as secrets.
_DOUBTFUL_WORD = re.compile(r".*key|keybase|auth|salt|credentials?")
_OF_A_DOUBTFUL_WORD = {"public", "primary", "cache", "sort"}
# A name that ends so only says something about a secret.
_DESCRIBING_WORD = re.compile(
    r"ttl|ur[il]|file|path|dir|name|length|type|id|header|endpoint|policy|expir.*|lifetime"
    r"|timeout|algorithm|enabled|required|field|prefix|host|user|provider|method|mode|issuer"
)
_PLACEHOLDER = re.compile(
    r"(?i)[\W_]*(password|passwd|secret|postgres|example|testing|default|change[-_ ]?me|enabled"
    r"|disabled|required|optional|development|production|staging|undefined|x+|your[-_ ].*"
    r"|placeholder|(test|dummy|fake|dev|sample|example|my)[-_ ]?(key|token|secret|password))[\W_]*"
)
# A small number, this machine, an address, a path, or a reference to another variable.
_NO_SECRET = re.compile(
    r"\d{1,7}|(localhost|127\.0\.0\.1|0\.0\.0\.0)(:\d+)?|[a-z][\w+.-]*://\S*"
    r"|(~|\.{0,2})/[\w./ -]*|\$\{.*\}|\$[A-Z_]+|<.*>"
)
_WORDS = re.compile(r"[A-Za-z][a-z]*([-_ ./]([A-Za-z][a-z]*|\d))*")
_FILE = re.compile(r"[\w./-]+\.[a-z]{2,5}")
_URL_PASSWORD = re.compile(r"://[^/\s:@]*+:([^/\s]+)@")
_RUN = re.compile(r"[A-Za-z0-9+_=-]{16,}")
_QUOTED = r""""(?:\\.|[^"\\])*+"|'[^']*+'|`[^`]*+`"""
_PAIR = re.compile(
    r"""(?<![\w.-])([\w.-]++)(?:["']?[^\S\n]*+[=:](?!//)|(?<=password)[ \t])[^\S\n]*+"""
    rf"""({_QUOTED}|(?:[^\s{{\[#]|(?<==)[{{#]).*)"""
)
# As in a connection string, a query, or JSON on one line.
_PAIR_IN_A_VALUE = re.compile(
    r"(?i)(?<![\w.-])(?=[\w.-]{0,60}(?:pass|pwd|secret|token|key))([\w.-]++)"
    rf"""["']? ?[=:] ?({_QUOTED}|[^\s;&,"'{{}}]++)"""
)
_BLOCK = re.compile(r":[ \t]++[|>][-+]?\s++")
_PROSE = re.compile(r"(?m)^[ \t]*+(?:#|//) [^=\n\d]*+$")
_REMARK = re.compile(r"\s[#;].*")
_PRIVATE_KEY = re.compile(r"PRIVATE KEY[ A-Z]*-----([^-]*+)")


def in_variable(name: str, value: str) -> set[str]:
    """Its user has called it a secret, so it is one unless it is plainly not."""
    is_plain = _WORDS.fullmatch(value.strip()) and not names_a_secret(name)
    found = _parts(value, whole=not is_plain) | _within(value)
    return found | {one for _, one in in_file(value)}


def in_file(text: str) -> Iterator[tuple[str, str]]:
    """Each secret with its name, if it has one. This reads .env, JSON, YAML, TOML, INI and PEM."""
    for name, written in _PAIR.findall(_BLOCK.sub(": ", _PROSE.sub("", text))):
        value = _unquoted(written)
        found = _parts(value, whole=_is_secret_as(name, value)) | _within(value)
        yield from ((name, one) for one in found)
    for key in _PRIVATE_KEY.findall(text):
        yield from (("", line) for line in key.split() if len(line) >= _TELLING_LINE)
    for line in (line.strip() for line in text.splitlines()):
        if not _PAIR.match(line.rstrip("=")):
            yield from (("", one) for one in _in_urls(line))
            yield from [("", line)] if _RUN.fullmatch(line) and is_random(line) else []


def names_a_secret(name: str) -> bool:
    return _has_word(name, _PASSWORD_WORD, _TOKEN_WORD, _DOUBTFUL_WORD)


def is_random(text: str) -> bool:
    """Letters and digits that change places more often than in any name or version."""
    for piece in re.findall(r"[A-Za-z0-9]{12,}", text):
        if len(re.findall(r"[A-Za-z](?=\d)|\d(?=[A-Za-z])", piece)) >= 3:
            return True
        if len(re.findall(r"[a-z](?=[A-Z][a-z]?[A-Z\d])|[A-Z](?=[A-Z][a-z][A-Z])", piece)) >= 3:
            return True
    return False


def forms(value: str) -> set[str]:
    """As it is written in JSON, in a URL, and anywhere within a base64 text."""
    raw = value.encode(errors="surrogateescape")
    found = {value, json.dumps(value)[1:-1], quote(raw, safe="")}
    for shift in range(3):
        encoded = base64.b64encode(bytes(shift) + raw).decode()
        found.add(encoded[(shift * 8 + 5) // 6 : (shift + len(raw)) * 8 // 6])
    return found


def _has_word(name: str, *kinds: re.Pattern[str]) -> bool:
    spelled = re.sub(r"(?i)api.?key", "apikey", name)
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", spelled)]
    if not words or _DESCRIBING_WORD.fullmatch(words[-1]):
        return False
    return any(
        kind.fullmatch(word) and not (kind is _DOUBTFUL_WORD and before in _OF_A_DOUBTFUL_WORD)
        for before, word in pairwise(["", *words])
        for kind in kinds
    )


def _is_secret_as(name: str, value: str) -> bool:
    """The less a name says, the more the value must look the part."""
    if _has_word(name, _PASSWORD_WORD):
        return True
    if _FILE.fullmatch(value):
        return False
    return _has_word(name, _TOKEN_WORD) or (names_a_secret(name) and not _WORDS.fullmatch(value))


def _within(value: str) -> set[str]:
    pairs = ((name, _unquoted(one)) for name, one in _PAIR_IN_A_VALUE.findall(value))
    return {part for name, one in pairs for part in _parts(one, _is_secret_as(name, one))}


def _parts(value: str, whole: bool) -> set[str]:
    value = value.strip()
    if "\n" in value:
        lines = (line.strip() for line in value.splitlines() if "-----" not in line)
        return {line for line in lines if is_random(line) and (whole or _RUN.fullmatch(line))}
    if whole and _is_telling(value):
        return {value, *_in_urls(value), *filter(is_random, _RUN.findall(value))}
    return {*_in_urls(value), *filter(is_random, _RUN.findall(value))}


def _in_urls(text: str) -> set[str]:
    passwords = _URL_PASSWORD.findall(text)
    return {one for one in (*passwords, *map(unquote, passwords)) if _is_telling(one)}


def _is_telling(value: str) -> bool:
    is_ordinary = _PLACEHOLDER.fullmatch(value) or _NO_SECRET.fullmatch(value)
    return len(value) >= _SHORTEST and not is_ordinary


def _unquoted(written: str) -> str:
    if len(written) > 1 and written[0] == written[-1] == '"':
        with suppress(ValueError):
            return str(json.loads(written, strict=False))
    if len(written) > 1 and written[0] == written[-1] in "\"'`":
        return written[1:-1]
    return _REMARK.sub("", written).strip()
