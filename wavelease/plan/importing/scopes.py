"""Finds the paths that a task's words name. A wrong lease hinders more than none, so it is wary."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress

from wavelease.base import paths
from wavelease.plan.importing.prose import SPACED_PATH, passages

_SUFFIXES = frozenset(
    re.findall(
        r"\w+",
        """astro bash bats c cc cfg cjs clj conf cpp cs css csv dart env erb ex exs go gradle
        graphql h hpp hs html ini ipynb java js json jsonl jsx kt kts lock lua md mdx mjs mod php pl
        prisma proto ps1 py pyi r rb rs rst scala scss sh sql svelte svg swift tf toml ts tsx txt
        vue xml yaml yml zig""",
    )
)
_BARE_NAMES = ("Dockerfile", "Makefile", "Gemfile", "Justfile", ".gitignore", ".env")
_USUAL_FOLDERS = ("src", "lib", "app", "apps", "test", "tests", "docs", "packages", "cmd", "pkg")
_PRODUCT = re.compile(r"[A-Z]\w*\.js|(node|next|vue|express|three|chart)\.js")
_CODE = re.compile(r"(process|meta)\.env|(res|req|resp|response|request)\.json|spark\.sql")
# Dashes, arrows and the punctuation of Chinese and Japanese end a word too.
_BREAKS = r"\s`\"'\u2013-\u201d\u2026\u2192\u3001-\u3011\uff01-\uff0c\uff1a-\uff1f,;|"
_TOKEN = re.compile(rf"`([^`\s]{{1,400}}|{SPACED_PATH})`|([^{_BREAKS}]{{1,400}})")
_LINK = re.compile(r"\[([^\[\]\n]{1,200})\]\(([^()\s]{1,400})\)")
_ONLY_READ = re.compile(
    r"\b(following|per|see( also)?:?|cf\.?|read|consult|like|using|against|mirroring|as in|same as|"
    r"(based|modell?ed) on|(according|refer|similar) to|inspired by|look at|"
    r"(described|defined|specified|documented|shown|explained) in|"
    r"(?<!to )(?<!can )(?<!should )see( [\w.]+){1,4} (in|at)|reference implementation (in|at)|"
    r"(the|existing|same) (pattern|example|approach|convention)s? (in|from|of)|"
    r"(copied|ported|adapted|import( \w+| \{[^{}]*\})?) from|^(import|references? -)|"
    r"(not|never|don.t|without) (touch|chang|edit|modify)\w*)( the)? ['\"]?$|\bfrom ['\"]$",
    re.IGNORECASE,
)
_READ_AFTER = re.compile(r" \(?(for reference|as an? (reference|example|model|guide))\b")
# Between the paths of one list, of which all are read if the first is.
_AND = re.compile(r"""['"]?(?: \(?lines? [\d-]+\)?)?(?:,|,? and|,? or) ['"]?""")


class Finder:
    def __init__(self, files: Iterable[str]) -> None:
        """`files` are the repository's, if it is at hand."""
        self._known = {path for file in files for path in paths.lineage(file)}
        self._by_name = defaultdict[str, list[str]](list)
        for path in self._known:
            self._by_name[path.rpartition("/")[2]].append(path)

    def find(self, title: str, body: str) -> tuple[list[str], list[str]]:
        """Those that it writes, and those that it only reads.

        A file's name with no folder counts only in the title, and only if no path is given.
        """
        written, read, names = list[str](), list[str](), list[str]()
        for text in (title, body):
            for path, is_sure, is_read in self._candidates(text):
                if is_read:
                    read.append(path)
                elif is_sure:
                    written.append(path)
                elif text is title:
                    names.append(path)
        scope = paths.coarsened(written or names)
        return scope, paths.uncovered(dict.fromkeys(read), scope)

    def _candidates(self, text: str) -> Iterator[tuple[str, bool, bool]]:
        """Each path, with whether it is sure to be one, and whether it is only read."""
        for passage, is_reference in passages(text):
            words = _LINK.sub(_named_by_link, passage).replace("->", " ")
            last_read: re.Match[str] | None = None
            for token in _TOKEN.finditer(words):
                word = _trimmed(token[1] or token[2])
                if path := self._path(word):
                    is_read = is_reference or _is_only_read(token, last_read)
                    last_read = token if is_read else None
                    yield path, "/" in word or bool(token[1]) or word in self._known, is_read

    def _path(self, word: str) -> str | None:
        if self._is_path(word) if "/" in word else self._is_file_name(word):
            with suppress(ValueError):  # It is absolute, or leads out of the repository.
                if (path := paths.normalise(re.sub(r"[<{].*", "*", word))) != paths.ROOT:
                    return self._in_full(path)
        return None

    def _in_full(self, path: str) -> str:
        """People leave leading folders out. They are put back where only one way fits."""
        if path.partition("/")[0] in self._known:
            return path
        for part in paths.lineage(path):
            alike = self._by_name.get(part.rpartition("/")[2], ())
            if len(fitting := [one for one in alike if one.endswith(f"/{part}")]) == 1:
                return fitting[0] + path.removeprefix(part)
        return path

    def _is_path(self, word: str) -> bool:
        first, last = word.removeprefix("./").partition("/")[0], word.rpartition("/")[2]
        is_address = re.search(r"[:=]|^[@$]|^[\w.-]+\.(com|org|io|net|dev)/", word)
        is_code = word.count("(") != word.count(")") or word.count("[") != word.count("]")
        if is_address or is_code or _has_suffix(first):
            return False
        is_plausible = first in self._known or first in _USUAL_FOLDERS
        return is_plausible or not last or _has_suffix(last) or last in _BARE_NAMES

    def _is_file_name(self, word: str) -> bool:
        if word in _BARE_NAMES or ("." in word and word in self._by_name):
            return True
        is_name = re.fullmatch(r"\.?\w[\w.-]*\.\w+", word) and _has_suffix(word)
        return bool(is_name) and not (_PRODUCT.fullmatch(word) or _CODE.fullmatch(word))


def _is_only_read(token: re.Match[str], last_read: re.Match[str] | None) -> bool:
    words, start = token.string, token.start()
    return bool(
        _ONLY_READ.search(words, max(start - 60, 0), start)
        or _READ_AFTER.match(words, token.end())
        or (
            last_read
            and last_read[0][-1] not in ".)"
            and _AND.fullmatch(words, last_read.end(), start)
        )
    )


def _has_suffix(name: str) -> bool:
    stem, _, suffix = name.rpartition(".")
    return bool(stem) and suffix in _SUFFIXES


def _named_by_link(link: re.Match[str]) -> str:
    """Its words, if they are a path: its target may be spelled from another folder."""
    return link[1] if re.search(r"\w[./]\w", link[1]) else link[2]


def _trimmed(word: str) -> str:
    """Without the marks around it, or a line number."""
    word = word.replace("\\_", "_").replace("\\", "/")
    word = word.lstrip("(*").rstrip(".:!?)")
    word = word if word.endswith(("/*", "/**")) else word.rstrip("*").rstrip(".:")
    return re.sub(r"(:\d+)+(-\d+)?$|#.*|::.*", "", word)
