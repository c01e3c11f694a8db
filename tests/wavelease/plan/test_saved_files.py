"""Files as people save and paste them."""

import json
import subprocess
import sys

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from wavelease import PlanError
from wavelease.base.decoding import decode, unfenced
from wavelease.cli.knowledge import markdown
from wavelease.plan.document import Document
from wavelease.plan.loader import load

PLAN = """\
goal: Prices
tasks:
  - alias: sort  # First.
    description: |
      Run it so:
      ```
      sort a
      ```
    writes:
      - data
  - {alias: check, agent: tester, run: "true", depends_on: [sort]}
"""
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("words", ["é", "it\u2019s", "\u201cx\u201d", "§", "5\xa0€", "…", "Größe"])
@pytest.mark.parametrize(
    "form", ["{}", "- [ ] {}\n", "Plain words.\n" * 30_000 + "{}"], ids=["alone", "short", "long"]
)
def test_one_character_is_enough_to_tell_the_encoding(encoding, words, form):
    text = form.format(words)
    assert decode(text.encode(encoding), "a") == text


@given(st.text(st.characters(exclude_categories=["C"])))
def test_utf_8_is_never_taken_for_another_encoding(words):
    assert decode(f"goal: {words}".encode(), "a") == f"goal: {words}"


@pytest.mark.parametrize("content", [b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", b"goal: \x81\x8d"])
def test_what_is_not_text_is_refused_by_name(content):
    with pytest.raises(PlanError, match=r"plan\.yaml.*save the file as UTF-8"):
        load(content, "plan.yaml")


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_plans_and_knowledge_files_are_read_in_each_encoding(tmp_path, encoding):
    assert load(PLAN.replace("Prices", "Café").encode(encoding)).goal == "Café"
    (tmp_path / "a.md").write_bytes("---\r\ntitle: Café\r\n---\r\nA\r\nB".encode(encoding))
    (page,) = markdown.read_all([tmp_path], pytest.fail).values()
    assert (page.title, page.body) == ("Café", "A\nB")


def test_help_does_not_load_the_encoding_detector():
    command = [sys.executable, "-X", "importtime", "-m", "wavelease", "--help"]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "wavelease.cli" in loaded
    assert "chardet" not in loaded


@pytest.mark.parametrize(
    "form",
    ["```yaml\n{}```\n", "\n```\n{}\n```  \n\n", "~~~yml\n{}~~~", "````yaml title=a\n{}````"],
)
@pytest.mark.parametrize("text", [PLAN, json.dumps(yaml.safe_load(PLAN), indent="\t") + "\n"])
def test_a_plan_in_a_markdown_fence_reads_like_a_clean_one(form, text):
    assert load(form.format(text).replace("\n", "\r\n").encode()) == load(PLAN.encode())


def test_a_problem_in_a_fenced_plan_has_the_line_of_the_file():
    with pytest.raises(PlanError, match=r"plan\.yaml:2: unknown key 'gaol'"):
        load(f"```yaml\n{PLAN.replace('goal', 'gaol')}```".encode(), "plan.yaml")


@pytest.mark.parametrize("form", ["Here it is:\n```yaml\n{}```\n", "```\n{}```\nEnjoy", "```\n{}"])
def test_a_fence_that_is_not_the_whole_file_is_named_as_the_cause(form):
    with pytest.raises(PlanError, match="keep only what is inside the Markdown code block"):
        load(form.format(PLAN).encode())


def test_a_comment_above_a_json_plan_is_named_as_the_cause():
    with pytest.raises(PlanError, match="a comment starts with #, not //"):
        load(b'// Exported.\n{\n  "tasks": []\n}')


def test_two_code_blocks_are_not_taken_for_one():
    text = "```sh\nmake\n```\nWords\n```\nend\n```\n"
    assert unfenced(text) == text


@pytest.mark.parametrize(
    ("plain", "typed"),
    [
        (": ", ":\xa0"),
        (": ", "\u202f:\xa0 "),
        ("  ", "\xa0\xa0"),
        ("  ", " \xa0"),
        ("- ", "-\xa0"),
        (", ", ",\xa0"),
        ("s:\n", "s:\xa0\n"),
        ("data\n", "data\xa0\n\xa0\n"),
    ],
)
@pytest.mark.parametrize("text", [PLAN, json.dumps(yaml.safe_load(PLAN), indent=2)])
def test_a_no_break_space_in_the_layout_reads_like_a_space(plain, typed, text):
    assert load(text.replace(plain, typed).encode()) == load(PLAN.encode())


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("5\xa0kg", "5\xa0kg"),
        ("Note:\xa0see\xa0#1", "Note:\xa0see\xa0#1"),
        ("Two\n  lines:\xa0here", "Two lines:\xa0here"),
        ('"\xa0a,\xa0b:\xa0"', "\xa0a,\xa0b:\xa0"),
        ("|\n\xa0 key:\xa0a\n \xa0\xa0-\xa0b\xa0\n", "key:\xa0a\n\xa0-\xa0b\xa0\n"),
        ("|2\n  \xa0a\n  b\n", "\xa0a\nb\n"),
        (
            "{b:\xa0c:\xa0d,\xa0e: ['f,\xa0g', h\xa0i]}",
            {"b": "c:\xa0d", "e": ["f,\xa0g", "h\xa0i"]},
        ),
    ],
)
def test_a_no_break_space_inside_a_value_is_kept(written, value):
    assert Document(f"a:\xa0{written}".encode(), None).data == {"a": value}


@settings(max_examples=300)
@given(st.text("ab \xa0:-,#\n\"'[{|"), st.sampled_from(['"', "'"]), st.booleans())
def test_any_quoted_value_keeps_its_no_break_spaces(words, style, in_brackets):
    data = {"tasks": [{"run": f"a{words}".replace("\n", "\na")}]}
    text = yaml.safe_dump(
        data, default_style=style, default_flow_style=in_brackets, allow_unicode=True, width=999
    )
    assert Document(text.encode(), None).data == data
