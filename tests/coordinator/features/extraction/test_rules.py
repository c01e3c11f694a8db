"""Quotes, slices and derivations, with no database."""

from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coordinator.features.extraction import quotes
from coordinator.features.extraction.sources import derivations, slicing
from wavelease import PlanError, WaveleaseError
from wavelease.api.extraction import Derivation
from wavelease.client import sources

TEXT = quotes.plain(
    "A server MUST NOT re-\r\n  ject a con\ufb01gured cli\xadent\u2019s well\ufffeknown name.\n"
    "It cannot wait 10\xb2 s, or 1 5 times, (a+b)* for cafe\u0301s. "
    "\u65e5\u672c\n\u8a9e\u3067\u3059"
)
TABLE = 'Rain, by city\n City ;year;mm\nOslo;2020;1.5\n"Bergen; N";2020;\n\n'
TABLE += "Oslo;2021.0;2\nRome;2021;n/a\nTotal;;3"


@pytest.mark.parametrize(
    "quote",
    [
        *("MUST NOT reject a configured client's", "re- ject a con\ufb01gured", "re-\nject"),
        *("well-known name. It", "wellknown", "(a+b)* for caf\xe9s", "\u672c\u8a9e"),
    ],
)
def test_a_quote_is_found_however_it_was_typeset(quote):
    assert len(list(quotes.places(quote, TEXT))) == 1


@pytest.mark.parametrize(
    "quote",
    [
        "MUST reject",
        "must not",
        "It can",
        "wait 102 s",
        "or 15 times",
        "A server ... name",
        "A.server",
    ],
)
def test_any_other_difference_is_refused(quote):
    assert list(quotes.places(quote, TEXT)) == []


@pytest.mark.parametrize(
    ("quote", "text"),
    [
        *(
            ("safe to retry", "un-\nsafe to retry"),
            ("It can", "It can't"),
            ("It can", "It can-\nnot"),
        ),
        *(("at most 1", "at most 1,000"), ("5 s", "2.5 s"), ("5 s", "is -5 s"), ("is 2", "is 2^8")),
    ],
)
def test_a_part_of_a_word_or_a_number_is_no_quote(quote, text):
    assert list(quotes.places(quote, text)) == []
    assert list(quotes.places(quote, f"- {quote}, so")) == [(2, 2 + len(quote))]


def test_no_row_is_lost_and_no_number_is_cut():
    lines = ["v,n\n", "1.1,1234567890123\n", '1.10, "1"\n']
    sums = [
        derivations.compute(iter(lines), Derivation(op="sum", column="n", where={"v": v})).in_digits
        for v in ("1.10", 1.1)
    ]
    assert sums == ["1", "1234567890124"]
    with pytest.raises(WaveleaseError, match="is not CSV"):
        derivations.compute(iter(["v,n\n", '"Big,1\n', "a,2\n"]), Derivation(op="count"))


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.integers(1, 5_000), st.integers(20, 900), st.sets(st.integers(0, 5_000)))
def test_windows_cover_a_text_and_overlap(size, window, marks):
    bookmarks = [(at % 3, "", at) for at in sorted(marks)]
    found = slicing.windows((0, size), slicing.Sizes(1, window, window // 2), bookmarks)
    assert slicing.is_covered((0, size), found)
    assert all(0 < stop - start <= window for start, stop in found)
    assert all(one[1] - other[0] == window // 2 for one, other in pairwise(found))


def test_by_default_only_a_long_source_is_cut_and_at_a_chapter_before_a_section():
    sizes, marks = slicing.Sizes(200_000, 180_000, 2_000), [(0, "", 150_000), (1, "", 170_000)]
    assert slicing.windows((0, 200_000), sizes, marks) == [(0, 200_000)]
    assert slicing.windows((0, 200_001), sizes, []) == [(0, 180_000), (178_000, 200_001)]
    assert slicing.windows((0, 200_001), sizes, marks) == [(0, 152_000), (150_000, 200_001)]


def derive(**how):
    return derivations.compute(iter(TABLE.splitlines(keepends=True)), Derivation(**how))


def test_a_derivation_cites_rows_as_a_spreadsheet_numbers_them():
    mean = derive(op="mean", column="mm", where={"city": "Oslo"})
    assert (mean, derive(op="count", where={"year": 2021})) == ((1.75, "3, 6"), (2, "6-7"))
    assert [mean.bears_out(said) for said in ("1.75", "1.8", "1.9", "1e1", "x")] == [1, 1, 0, 0, 0]
    with pytest.raises(WaveleaseError, match="Row 7 has 'n/a', which is no number"):
        derive(op="sum", column="mm")
    with pytest.raises(WaveleaseError, match="there are City, year, mm"):
        derive(op="sum", column="rain")
    with pytest.raises(WaveleaseError, match="Row 8 is a total"):
        derive(op="count")
    assert derive(op="max", column="mm", where={"city": "Total"}).value == 3


def test_a_repositorys_own_schema_is_read_as_a_plan_is(repo):
    (folder := repo.path / ".wavelease/schemas").mkdir(parents=True)
    text = "rubric: Take risks.\r\nsynthesis:\r\n  dimensions: [Cost, no]\r\n"
    (folder / "risks.yml").write_text(text, "utf-16")
    assert list(sources.schema("risks", folder).synthesis.dimensions) == ["Cost", "no"]
    with pytest.raises(WaveleaseError, match="there are paper, requirements, risks"):
        sources.schema("risk", folder)
    (folder / "paper.yaml").write_text("rubric: x\nsynthesis:\n  dimension: [a]")
    with pytest.raises(PlanError, match=r"paper.yaml:3: unknown key 'dimension'.*'dimensions'"):
        sources.schema("paper", folder)
