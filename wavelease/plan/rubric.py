"""An extraction's schema: what to take from a source, and the spine to sort that on."""

import re
from collections.abc import Iterable
from importlib.resources import files
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from wavelease.base.text import listed
from wavelease.errors import invalid
from wavelease.plan.fields import Name, Text
from wavelease.plan.loader import load_section
from wavelease.plan.model import Section

FOLDER = ".wavelease/schemas"
BUILT_IN = ("paper", "requirements")


def as_tag(text: str) -> str:
    """`Error handling` and `error-handling` are one tag."""
    return "-".join(re.findall(r"\w+", text.casefold().replace("_", " "))) or text


def _described(value: object) -> object:
    if isinstance(value, list) and all(isinstance(name, str) for name in value):
        return dict.fromkeys(value, "")
    return {k: v or "" for k, v in value.items()} if isinstance(value, dict) else value


def _distinct(dimensions: dict[str, str]) -> dict[str, str]:
    if len(set(map(as_tag, dimensions))) < len(dimensions):
        raise ValueError("two of them differ only in case or punctuation")
    return dimensions


class Synthesis(Section):
    label: Name | None = None
    """The spine's name. Default: the schema's."""
    dimensions: Annotated[
        dict[Name, Annotated[Text, Field(max_length=1_000)]],
        BeforeValidator(_described),
        AfterValidator(_distinct),
    ] = Field(min_length=1, max_length=50)
    """Each with what belongs there. A claim attaches to one by having its name as a tag."""


class Rubric(Section):
    rubric: Text = Field(min_length=1, max_length=20_000)
    """What makes a claim, in words for the extractor."""
    name: Name | None = None
    """Set from the file's name."""
    description: Text = ""
    synthesis: Synthesis | None = None


def load(name: str, content: bytes, file: str) -> Rubric:
    return load_section(Rubric, content, file).model_copy(update={"name": name})


def built_in(name: str, others: Iterable[str] = ()) -> Rubric:
    """`others` are a repository's own, for the error to name."""
    if name not in BUILT_IN:
        known = listed(sorted({*BUILT_IN, *others}), 50)
        message = f"There is no schema {name!r}; there are {known}. Add yours to {FOLDER}."
        raise invalid(message)
    file = f"{name}.yaml"
    return load(name, files("wavelease.plan").joinpath("rubrics", file).read_bytes(), file)
