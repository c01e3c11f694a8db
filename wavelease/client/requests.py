"""Makes the paths and bodies of calls, refusing what the coordinator would."""

from typing import TypeVar
from urllib.parse import quote

from pydantic import BaseModel, ValidationError

from wavelease.errors import Code, WaveleaseError, invalid_request

M = TypeVar("M", bound=BaseModel)


def run_path(run_id: str) -> str:
    return path_of("run", run_id)


def path_of(noun: str, id_: str) -> str:
    if id_ in ("", ".", "..") or "/" in id_:
        raise WaveleaseError(Code.NOT_FOUND, f"{id_!r} is not a valid {noun} id.")
    return f"{noun}s/{quote(id_, safe='', errors='replace')}"


def body_of(model: type[M], /, **fields: object) -> M:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise invalid_request(error.errors()) from None
