"""What is taken in as a source, and what is refused."""

import io

import pypdf
import pytest
from PIL import Image
from pypdf import generic
from sqlalchemy import select

from coordinator.store.tables.extraction import Document, Piece
from tests.support import standards
from tests.support.mcp import Refused
from wavelease import WaveleaseError
from wavelease.api.extraction import MAX_SOURCE
from wavelease.client import sources

pytestmark = [pytest.mark.one_database, pytest.mark.slow]


def test_a_long_pdf_is_cut_at_its_chapters_and_a_quote_keeps_its_page(library):
    policy = library.source("policy", content := standards.read(standards.POLICY))
    made, door = library.create(policy), library.door
    assert made["graph_summary"]["slices"]["to_do"] > 2
    said = door.get_task_context(task_id="extract-policy.2")["task"]["description"].split()
    reader = pypdf.PdfReader(io.BytesIO(content))
    chapters = tuple(one.title for one in reader.outline if not isinstance(one, list))
    begins = door.read_source(graph="policy", char_start=int(said[2]), char_end=int(said[2]) + 200)
    assert any(title.upper()[:10] in begins.upper() for title in chapters)

    claim = library.claim("policy", standards.IN_POLICY)
    assert "must not place" in " ".join(reader.pages[claim["page"] - 1].extract_text().split())
    place = {name: claim[name] for name in ("char_start", "char_end")}
    assert door.read_source(graph="policy", **place).split() == standards.IN_POLICY.split()

    wanted = [{"chapter": "The Operating System"}, {"page_start": 2, "page_end": 3}]
    library.finish(parts := library.create(policy | {"slices": wanted}), "policy.1")
    assert parts["graph_summary"]["slices"] == {"done": 0, "to_do": 2}
    assert door.note(action="get", graph="policy", note_id=claim["note_id"])["is_audited"]
    with pytest.raises(Refused, match=r"pages, and so none 1 to 9999"):
        library.create(policy | {"slices": [{"page_end": 9_999}]})


def test_html_and_text_read_as_people_see_them(library):
    page = "<html><style>p {}</style><p>It <b>MU</b>ST &lt;wait&gt;.<script>x()</script>"
    page += (
        "<del>NOT</del><p hidden><b hidden>no</b></p><meta charset=cp1251>\u0414<p>2<sup>32</sup>"
    )
    page += f"</html>{'<div>' * 300}End"
    paged = "Größe\r\n\fIt MUST stop.\r\n\f\r\n".encode("utf-16")
    fhs = library.source("fhs", standards.read(standards.FHS_AS_HTML))
    library.create(library.source("page", page.encode("cp1251")), library.source("rfc", paged), fhs)
    assert library.door.read_source(graph="page").split() == [
        "It",
        "MUST",
        "<wait>.",
        "\u0414",
        "2^32",
        "End",
    ]
    assert library.claim("rfc", "Größe It MUST")["page"] == 1
    assert library.claim("rfc", "It MUST stop.")["page"] == 2
    assert library.claim("fhs", standards.IN_FHS)["page"] is None


def test_what_cannot_be_read_is_refused_with_the_cause(library, desk, tmp_path):
    whole, locked, scanned = standards.read(standards.POLICY), io.BytesIO(), io.BytesIO()
    (writer := pypdf.PdfWriter()).add_page(pypdf.PdfReader(io.BytesIO(whole)).pages[0])
    writer.encrypt("secret", algorithm="AES-256")
    writer.write(locked)
    Image.new("L", (200, 200)).save(scanned, "PDF")
    for content, cause in (
        (locked.getvalue(), "is an encrypted PDF"),
        (scanned.getvalue(), "looks scanned"),
        (whole[:-70_000], "is a broken PDF"),
        ((standards.FOLDER / standards.POLICY).read_bytes(), "unpack it"),
        (b" \n", "has no text"),
        (bytes(MAX_SOURCE + 1), "100 MB"),
    ):
        with pytest.raises(WaveleaseError, match=cause):
            library.source("a", content)
    with pytest.raises(WaveleaseError, match="nested too deep"):
        library.client.store_document(b"<div>" * 200_000, "deep.html")
    with (huge := tmp_path / "huge.txt").open("wb") as stream:
        stream.truncate(MAX_SOURCE + 1)
    with pytest.raises(WaveleaseError, match="100 MB"):
        sources.read(huge)
    with pytest.raises(Refused, match="reads no path"):
        library.create({"name": "a", "path": str(huge)})
    assert desk.rows(select(Document)) == []


def test_content_is_stored_once_and_goes_with_its_last_hub(library, desk):
    spec = library.source("spec", "It MUST stop.", title="The spec", authors=["IETF"], year=2020)
    (first,), copy = library.create(spec)["sources"], {"name": "copy", "graph": "spec"}
    again, other = library.create(library.source("spec", "It MUST stop."), copy)["sources"]
    assert (again, len(desk.rows(select(Piece)))) == (first, 1)
    assert "- Authors: IETF\n- Year: 2020" in library.client.entry(first["hub_id"]).body
    with pytest.raises(Refused, match=f"other content.*kb remove {first['hub_id']}"):
        library.create(library.source("spec", "It MAY stop."))
    library.claim("spec", "It MUST stop.")
    for one in (first, other):
        library.client.remove_entry(one["hub_id"])
    assert library.client.entries(kind="claim").items == []
    assert [one.text for one in desk.rows(select(Piece))] == ["It MAY stop."]


def test_a_raised_number_in_a_pdf_is_an_exponent(library):
    page = (writer := pypdf.PdfWriter()).add_blank_page(300, 100)
    name, mapping = generic.NameObject, generic.DictionaryObject
    font = mapping({name("/Subtype"): name("/Type1"), name("/BaseFont"): name("/Helvetica")})
    page[name("/Resources")] = mapping({name("/Font"): mapping({name("/F"): font})})
    drawn = generic.ContentStream(None, None)
    drawn.set_data(b"BT /F 10 Tf 9 50 Td (From 10-20 to 2) Tj /F 7 Tf 4 Ts (128) Tj ET")
    page.replace_contents(drawn)
    writer.write(content := io.BytesIO())
    library.create(library.source("sums", content.getvalue()))
    assert library.door.read_source(graph="sums") == "From 10-20 to 2^128\n"
