"""Writes a plan as YAML that a person would have written."""

from collections.abc import Mapping, Sequence

import yaml

from wavelease.base.text import printable


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def ignore_aliases(self, data: object) -> bool:
        return True


def _text(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)


def _list(dumper: yaml.SafeDumper, items: list[object]) -> yaml.SequenceNode:
    is_short = all(isinstance(item, str) for item in items) and len(str(items)) < 80
    return dumper.represent_sequence("tag:yaml.org,2002:seq", items, is_short)


_Dumper.add_representer(str, _text)
_Dumper.add_representer(list, _list)


def as_yaml(
    options: Mapping[str, object], tasks: Sequence[Mapping[str, object]], comment: str = ""
) -> str:
    """Fields that are None are left out."""
    heading = "".join(f"# {line}\n" for line in printable(comment).splitlines())
    written = (_dump([task], indent="  ") for task in map(_given, tasks))
    return f"{heading}{_dump(given) if (given := _given(options)) else ''}tasks:\n" + "\n".join(
        written
    )


def _given(fields: Mapping[str, object]) -> dict[str, object]:
    return {
        name: _as_block(value) if name in ("goal", "description") else value
        for name, value in fields.items()
        if value is not None
    }


def _as_block(prose: object) -> object:
    """YAML writes a block only if no line ends in a space or has a tab."""
    if isinstance(prose, str) and "\n" in prose:
        return "\n".join(line.rstrip().expandtabs(4) for line in prose.split("\n"))
    return prose


def _dump(value: object, indent: str = "") -> str:
    text = yaml.dump(value, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=10**6)
    return "".join(f"{indent}{line}\n" if line else "\n" for line in text.split("\n")[:-1])
