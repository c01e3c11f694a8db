"""The message of the commit that a task lands: the plan's template, filled in, and our trailers."""

import re
from collections.abc import Iterable

from pydantic import BaseModel

from wavelease.base.text import headline, suggestion

AUTHOR = r"^[^<>\n]+ <[^<>\n]+>$"

_NAMES = ("message", "run_id", "alias", "description", "goal")
_LABEL = "labels."
_PLACE = re.compile(r"\{\{([^{}]*)\}\}")
_OURS = re.compile(r"(?im)^[ \t]*Wavelease-\w+[ \t]*:.*\n?")
_TRAILER = re.compile(r"[\w-]+: .*")


def checked(template: str) -> str:
    if not template.strip():
        raise ValueError("must not be empty")
    for name in _places(template):
        if name not in _NAMES and not name.startswith(_LABEL):
            known = f"; there are {', '.join(_NAMES)} and labels.NAME"
            raise ValueError(f"there is no {{{{ {name} }}}}{suggestion(name, _NAMES) or known}")
    return template


def identity(author: str) -> str:
    if not re.fullmatch(AUTHOR, author):
        raise ValueError("must look like Team Bot <bot@example.com>")
    return author


def labels_in(template: str) -> list[str]:
    return [name.removeprefix(_LABEL) for name in _places(template) if name.startswith(_LABEL)]


def plain(alias: str, what: str) -> str:
    """For an agent that has made no commit."""
    subject = f"{alias}: {headline(what, 72)}"
    return subject if subject.endswith(what.strip()) else f"{subject}\n\n{what.strip()}"


def without_ours(message: str) -> str:
    return _OURS.sub("", message.replace("\r\n", "\n")).strip()


class Draft(BaseModel):
    """All of a commit's message but for what its agent says."""

    template: str
    values: dict[str, str]
    """Its `message` is for an agent that has made no commit."""
    trailers: dict[str, str]

    def filled(self, own_message: str | None) -> str:
        values = self.values | ({"message": own_message} if own_message else {})
        return self.signed_off(_PLACE.sub(lambda at: values[at[1].strip()], self.template))

    def signed_off(self, message: str) -> str:
        """A task's commit is found by our trailers, so nobody else may write such a line."""
        text = without_ours(message) or self.values["message"]
        above, _, last = text.rpartition("\n\n")
        # Git reads trailers only in the last paragraph, so ours join any that are there.
        joins = above and all(map(_TRAILER.fullmatch, last.split("\n")))
        ours = "".join(f"Wavelease-{name}: {value}\n" for name, value in self.trailers.items())
        return text + ("\n" if joins else "\n\n") + ours


def squashed(messages: Iterable[str], run_id: str, goal: str, taken: Iterable[str]) -> str:
    """Of one commit that stands for a run's branch, up to the commits that are `taken`."""
    trailers = {"Run": run_id, "Squashed": " ".join(dict.fromkeys(taken))}
    draft = Draft(template="", values={"message": goal or run_id}, trailers=trailers)
    return draft.signed_off("\n\n".join(filter(None, map(without_ours, messages))))


def closing(issues: Iterable[int]) -> str:
    """In a pull request or in a commit, this has a forge close them."""
    return "\n".join(f"Closes #{number}" for number in issues)


def _places(template: str) -> list[str]:
    return [name.strip() for name in _PLACE.findall(template)]
