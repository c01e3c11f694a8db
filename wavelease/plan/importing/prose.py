"""Tells what a task asks for from its code, its references and places outside the repository."""

import re
from collections.abc import Iterator

# A path with spaces, which is no command with its arguments.
SPACED_PATH = r"(?!bin/|scripts/)\w[\w-]{0,99}/[\w/-]{1,199}(?: \w[\w-]{0,50}){1,5}\.\w{1,9}"
# Stands for what is taken out, so that the words before and after it do not meet.
_GONE = " \u2026 "

_MARGIN = re.compile(r" *+(?P<bullet>(?:[-*+\u2022]|\d{1,9}[.)]) ++)?")
_FENCED = re.compile(
    r"(?<![`~])(`{3,}+|~{3,}+)(?:[^\n]*?\1|[^`~\n]*+\n.*?(?:\1[`~]*+ *$|\Z))"
    r"|<pre>.*?(?:</pre>|\Z)",
    re.DOTALL | re.MULTILINE,
)
_SPAN = re.compile(r"`([^`\n]{1,400})`")
_STATEMENT = re.compile(r"""[=;'"]|\w\(""")
_COMMAND = re.compile(
    r"(?!(mkdir|touch|mv|cp|rm|git (mv|rm)) )([a-z$][\w-]*|(\.|bin|scripts)/\S+) "
)
# With no backticks around it, a command is known only by its program and its place.
_BARE_COMMAND = re.compile(
    r"(?:^|\b[Rr]un:? |\$ )(?:(?:uv|poetry) run |npx )?"
    r"(?:node|python3?|pytest|bash|sh|jest|vitest|ruff|mypy|go test)(?: (?:-|[^\s/]*+/)\S*+)++"
)
_SPECIFIER = re.compile(
    r"""(?:\w\( *|\b(?:import|require|require_relative|include) +)(['"])[^'"\n]{1,400}\1"""
    r"|#include *<[^>\n]{1,400}>"
)
_WORD = re.compile(r"[^\s`]+")
_REGEX = re.compile(
    r"\^|\$[/'\")]*[.,;]?$|\.\+|[/(]\.\*|\.\*[/)]|[\])][+?]|\\[dws][+*{]|\\/|\(\?|\[a-z|\[0-9"
    r"|\(\w+\||/[^/]{0,99}\\\.|^['\"]?s/[^/]*/[^/]*/g?['\"]?[.,;]?$"
)
# A home, a variable, a drive or the root of the file system.
_ROOT = r"(?:(?:~[\w-]*|\$[\w:]+|\$[{(]\w+[})]|%[\w()]+%|[A-Za-z]:|\\)[/\\]|/(?=[\w.]))"
_PART = r"[^\s`'\",;]"
_OUTSIDE = re.compile(
    rf"(?:`[\w.-]+` (?:in|under) )?(?:([`'\"]){_ROOT}[^`'\"\n]{{0,400}}\1"
    rf"|(?<![^\s`'\"(\[=:]){_ROOT}"
    # A folder's name may have spaces, as "Application Support" and "Program Files (x86)" do.
    rf"(?:\\ |(?<=[/\\])[A-Z]\w*(?: [A-Z(\d][\w()-]*){{1,3}}(?=[/\\])|{_PART})*+)"
)

_LABELS = (
    r"references?(?: (?:implementation|code|files?|docs?|material))?|refs?|see(?: also)?|"
    r"for reference|sources? of truth|spec(?:ification)?|background|prior art|inspiration|"
    r"(?:further|required) reading|read(?: first|[- ]only)?|leverage|based on|"
    r"(?:do not|don.t|never) (?:touch|change|edit|modify)"
)
_REFERENCE = re.compile(
    # In italics, as Kiro writes them. A plain "Requirements:" heads the work itself.
    r"(?<![\w*])(?:[_*]|\*\*(?=validates)|(?=requirements?: \d))"
    r"(?:requirements?|design|validates|leverage|references?):.*"
    rf"|\([*_]{{0,2}}(?:{_LABELS})[*_]{{0,2}}:[^()]*"
    rf"|(?:^|(?<=[.;!] )|(?<= [-\u2013\u2014] ))[*_]{{0,2}}(?:{_LABELS})[*_]{{0,2}}:"
    r".*?(?:[.;!](?= )|$)",
    re.IGNORECASE,
)
_HEADS_REFERENCES = re.compile(rf"(?:#+ +)?[*_]*(?:{_LABELS})[*_: ]*", re.IGNORECASE)


def passages(text: str) -> Iterator[tuple[str, bool]]:
    """Each with whether it is a reference. Code and places outside the repository are left out."""
    if "\\n\\n" in text:  # An agent's shell command has left its line breaks escaped.
        text = text.replace("\\n", "\n")
    list_indent: int | None = None  # Of the list below a line such as "References:".
    for line in _without_indented_code(_FENCED.sub(_GONE, text.expandtabs(4))):
        margin = _MARGIN.match(line)
        assert margin
        if not (words := _without_inline_code(line[margin.end() :])).strip():
            continue
        indent = len(line) - len(line.lstrip())
        if _HEADS_REFERENCES.fullmatch(words):
            list_indent = indent + bool(margin["bullet"])
        elif list_indent is not None and indent >= list_indent and _is_entry(margin, words):
            yield words, True
        else:
            list_indent, start = None, 0
            for reference in _REFERENCE.finditer(words):
                yield words[start : reference.start()], False
                yield reference[0].rstrip("_ "), True
                start = reference.end()
            yield words[start:], False


def _is_entry(margin: re.Match[str], words: str) -> bool:
    return bool(margin["bullet"]) or "/" in words.split()[0]


def _without_indented_code(text: str) -> Iterator[str]:
    """As in Markdown, it follows a blank line. Unlike there, a list is never code."""
    column, may_be_code, in_code = 0, True, False
    for line in text.split("\n"):
        margin = _MARGIN.match(line)
        assert margin
        is_deep = len(line) - len(line.lstrip()) >= column + 4
        if not line.strip():
            may_be_code = True
        elif not (in_code := is_deep and (in_code or (may_be_code and not margin["bullet"]))):
            column, may_be_code = margin.end(), False
            yield line


def _without_inline_code(words: str) -> str:
    words = _SPAN.sub(lambda span: _GONE if _is_code(span[1]) else span[0], words)
    for pattern in (_BARE_COMMAND, _SPECIFIER, _OUTSIDE):
        words = pattern.sub(_GONE, words)
    return _WORD.sub(lambda word: _GONE if _REGEX.search(word[0][:400]) else word[0], words)


def _is_code(span: str) -> bool:
    if " " not in span or re.fullmatch(SPACED_PATH, span):
        return False
    return bool(_STATEMENT.search(span) or _COMMAND.match(span))
