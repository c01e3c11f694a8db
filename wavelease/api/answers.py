"""Reads what an agent ended with: a checker's verdict and findings, or a result with a schema."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from pydantic import JsonValue, ValidationError

from wavelease.api.report import Finding, Verdict
from wavelease.api.wire import MAX_FINDING, MAX_FINDINGS
from wavelease.base.text import cut, storable
from wavelease.plan.schemas import misfit

# Models dress these lines up in Markdown, in every way that there is.
_RESULT = re.compile(
    r"[\s>#*_`]*RESULT[*_`]*:[\s*_`]*(PASS|FAIL|CONCERN)\b[\s*_`.]*", re.IGNORECASE
)
_FINDING = re.compile(
    r"\s*(?:[-*+#]+|\d+[.)])?[\s*_`\[(]*(P[012])[*_`\])]*"
    r"(?:\s*[-:.\u2013\u2014\s][*_\s]*(.*))?"
)
_ITEM = re.compile(r"(?:[-*+]|\d+[.)])\s+(.+)")
# What follows the severity in a heading: "P0 and P1 findings (must fix):".
_LABEL = r"(?:(?:and|or) P[012] ?)?(?:(?:findings?|issues?) ?)?(?:\([a-z ]+\))?\W*"
_HEADING = re.compile(_LABEL, re.IGNORECASE)
# "No tests" is a finding, and "no new issues" is not.
_NOTHING = re.compile(
    rf"{_LABEL}(?:none|nothing|n/a|0|no (?:\w+ )?(?:finding|issue|problem|blocker|concern)s?)"
    r"(?: (?:were |was )?(?:found|identified|new|left|remain\w*|to report))?\W*",
    re.IGNORECASE,
)
_NO_CHANGE = re.compile(
    r"^[ \t>#*_`-]*NO[ _]CHANGES?(?: NEEDED)?[*_`]*:[\s*_`]*(\S.*)"
    r"|\bno (?:\w+ )?changes? (?:is |are |was |were )?(?:needed|required|necessary)"
    r"(?:,? (?:because|since|as) |: )(\S.*)",
    re.IGNORECASE | re.MULTILINE,
)
_FENCED = re.compile(r"^```\w*\n(.*?)^```", re.DOTALL | re.MULTILINE)
_GRAVITY = [Verdict.PASS, Verdict.CONCERN, Verdict.FAIL]

Schema = dict[str, JsonValue]


class Unreadable(Exception):
    """The answer is not in the form that was asked for."""


@dataclass
class Answer:
    result: str
    verdict: Verdict | None = None
    findings: list[Finding] = field(default_factory=list)


def read(text: str, is_checker: bool, schema: Schema | None) -> Answer:
    body, verdict = _without_verdict(text) if is_checker else (text, None)
    answer, value = Answer(text), _json_in(body)
    if schema is not None:
        answer.result = json.dumps(fitted(value, schema), ensure_ascii=False)
    if is_checker:
        given = value[0] if value and isinstance(value[0], dict) else {}
        answer.verdict = verdict or Verdict.__members__.get(str(given.get("verdict")).upper())
        if answer.verdict is None:
            raise Unreadable(
                "it gave no verdict: its last line must be RESULT: PASS, FAIL or CONCERN"
            )
        answer.findings = _structured(given.get("findings")) or _listed(body)
        if answer.verdict == Verdict.FAIL and not answer.findings:
            answer.findings = [_finding("P1", body.strip() or "It failed, and gave no reason.")]
    return answer


def why_no_change(text: str) -> str | None:
    """The reason that an implementer gives for having changed nothing."""
    found = _NO_CHANGE.search(text)
    return cut((found[1] or found[2]).strip(), 1_000) if found else None


def require_fit(text: str, schema: Schema) -> None:
    fitted(_json_in(_without_verdict(text)[0]), schema)


def fitted(value: list[JsonValue], schema: Schema) -> JsonValue:
    if not value:
        raise Unreadable("its result is not JSON, which its schema asks for")
    if problem := misfit(value[0], schema):
        raise Unreadable(f"its result does not fit its schema: {problem}")
    return value[0]


def merged(passes: Sequence[Answer], has_schema: bool) -> Answer:
    """A later pass cannot take back what an earlier one found."""
    findings: dict[str, Finding] = {}
    for finding in sorted((f for one in passes for f in one.findings), key=lambda f: f.severity):
        findings.setdefault(finding.text, finding)
    verdict = max((one.verdict for one in passes if one.verdict), key=_GRAVITY.index, default=None)
    parts = [f"## Pass {n}/{len(passes)}\n\n{one.result}" for n, one in enumerate(passes, 1)]
    result = passes[-1].result if has_schema or len(passes) == 1 else "\n\n".join(parts)
    return Answer(result, verdict, list(findings.values())[:MAX_FINDINGS])


def _without_verdict(text: str) -> tuple[str, Verdict | None]:
    """Only the last line counts: a verdict that is quoted further up is not this checker's."""
    body, _, last = text.rstrip().removesuffix("```").rstrip().rpartition("\n")
    found = _RESULT.fullmatch(last) if len(last) < 100 else None
    return (body, Verdict(found[1].upper())) if found else (text, None)


def _json_in(text: str) -> list[JsonValue]:
    """The whole text, else its last code block, else its last paragraph. Empty if none is JSON."""
    last_paragraph = text.strip().rpartition("\n\n")[2]
    for candidate in (text, *_FENCED.findall(text)[-1:], last_paragraph):
        with suppress(ValueError, RecursionError):
            return [json.loads(candidate, parse_constant=int)]  # NaN is not JSON, and `int` raises.
    return []


def _structured(given: JsonValue) -> list[Finding]:
    """One that is in another form is kept whole: no finding is lost for its spelling."""
    findings = []
    for one in given if isinstance(given, list) else []:
        try:
            finding = Finding.model_validate(one)
            findings.append(_finding(finding.severity, finding.text))
        except ValidationError:
            text = one if isinstance(one, str) else json.dumps(one, ensure_ascii=False)
            severity = re.search(r"\bP[012]\b", text, re.IGNORECASE)
            findings.append(_finding(severity[0].upper() if severity else "P1", text))
    return findings


def _listed(text: str) -> list[Finding]:
    found: list[list[str]] = []
    continues, heading = False, None
    for line in text.splitlines():
        if start := _FINDING.fullmatch(line[:MAX_FINDING].rstrip()):
            severity, rest = start[1], start[2] or ""
            is_heading = _HEADING.fullmatch(rest) and not _NOTHING.fullmatch(rest)
            found.append([severity] if is_heading else [severity, rest])
            continues, heading = True, severity if is_heading else None
        elif heading and (item := _ITEM.fullmatch(line)):
            found.append([heading, item[1]])
            continues = True
        elif continues := continues and line.startswith((" ", "\t")):
            found[-1].append(line.strip())
        elif line.strip():
            heading = None
    return [
        _finding(severity, "\n".join(words))
        for severity, *words in found
        if any(words) and not _NOTHING.fullmatch(" ".join(words))
    ]


def _finding(severity: str, text: str) -> Finding:
    return Finding.model_validate({"severity": severity, "text": cut(storable(text), MAX_FINDING)})
