"""Every `WAVELEASE_*` environment variable, with its default."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from platformdirs import user_data_path, user_state_path
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict, SettingsError

from wavelease.api.decisions import ClassRules, DecisionClass
from wavelease.base.durations import parse_duration
from wavelease.base.money import Dollars, Price
from wavelease.errors import Code, WaveleaseError
from wavelease.git import identity
from wavelease.harness import HarnessSettings
from wavelease.plan.commits import AUTHOR
from wavelease.plan.fields import Identifier


def _split(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _split_folders(value: object) -> object:
    """A space may be part of a name, so it parts two only before a `/` or a `~`."""
    if not isinstance(value, str):
        return value
    return [name for part in re.split(r",|[\s:](?=[/~])", value) if (name := part.strip())]


def _seconds(value: object) -> object:
    return parse_duration(value) if isinstance(value, str) else value


def _not_built_in(classes: dict[str, ClassRules]) -> dict[str, ClassRules]:
    if taken := classes.keys() & set(DecisionClass):
        raise ValueError(f"{taken.pop()!r} is a built-in class")
    return classes


def _logins(urls: list[str]) -> list[str]:
    with suppress(ValueError):  # Its own words would quote the token.
        parts = map(urlsplit, urls)
        if all(url.scheme in ("http", "https") and url.password and url.hostname for url in parts):
            return urls
    raise ValueError("each must look like https://USER:TOKEN@HOST, with TOKEN percent-encoded")


def _web_address(url: str) -> str:
    if not re.fullmatch(r"https?://[^\s/?#@]+(/[^\s?#]*)?", url):
        raise ValueError("must look like https://HOST")
    return url.rstrip("/")


def _storage(place: str) -> str:
    if "://" in place and not re.fullmatch(r"s3://[^/@:\s]+(/\S*)?", place):
        raise ValueError("must be a folder, s3://BUCKET/PREFIX or off")
    return place


Folder = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]
Folders = Annotated[list[Folder], NoDecode, BeforeValidator(_split_folders)]
Names = Annotated[list[str], NoDecode, BeforeValidator(_split)]
SecondsOrZero = Annotated[float, BeforeValidator(_seconds), Field(ge=0)]
Seconds = Annotated[SecondsOrZero, Field(gt=0)]
WebAddress = Annotated[str, AfterValidator(_web_address)]
GivenToken = Annotated[str, Field(pattern="^[!-~]{32,200}$")]


class ForgeSettings(BaseModel, extra="forbid", frozen=True, hide_input_in_errors=True):
    kind: Literal["github", "gitea"]
    url: WebAddress
    """Where its web pages are."""
    token: str | None = Field(None, pattern="^[!-~]+$", repr=False)
    app_id: str | None = Field(None, pattern=r"^[\w.]+$", coerce_numbers_to_str=True)
    private_key_file: Folder | None = None

    @model_validator(mode="after")
    def _has_one_login(self) -> Self:
        given = tuple(map(bool, (self.token, self.app_id, self.private_key_file)))
        if given != (True, False, False) and (given, self.kind) != ((False, True, True), "github"):
            raise ValueError("give a `token`; or for a GitHub App, `app_id` and `private_key_file`")
        return self


class Needs(BaseModel, extra="forbid"):
    """What a worker must have to spare, to take a task of some weight."""

    memory_mb: int | None = Field(None, ge=0)
    load: float | None = Field(None, gt=0)
    """The most for each core."""


class Settings(BaseSettings):
    """docs/settings.md says what each one does."""

    model_config = SettingsConfigDict(env_prefix="WAVELEASE_", env_ignore_empty=True, frozen=True)

    url: str | None = None
    token: str | None = Field(None, repr=False)
    home: Folder = Field(default_factory=lambda: user_data_path("wavelease"))
    # Not the user's cache folder: agents can write there, and this one holds programs that we run.
    cache: Folder = Field(default_factory=lambda: user_state_path("wavelease"))
    database_url: str | None = Field(None, repr=False)
    redis_url: str | None = Field(None, repr=False)

    # Every server
    log_format: Literal["text", "json"] = "text"
    retention: Seconds = 30 * 86_400
    git_credentials: Annotated[Names, AfterValidator(_logins)] = Field([], repr=False)
    forges: list[ForgeSettings] = Field([], repr=False)

    # Coordinator
    admin_token: GivenToken | None = Field(None, repr=False)
    worker_token: GivenToken | None = Field(None, repr=False)
    rate_limit: float = Field(200, gt=0)
    flower_url: WebAddress | None = None
    files: Annotated[str, AfterValidator(_storage)] | None = None

    # Coordinator and policy worker
    public_url: WebAddress | None = None
    local_repos: bool | None = None
    lost_after: Seconds = 15
    idle_after: Seconds = 7200
    stall_after: Seconds = 600
    stall_limit: Seconds = 1800
    default_budget_usd: Dollars = 25
    unpriced_usd_per_million: int = Field(75, ge=1, le=1_000)
    delivery_poll: Seconds = 30
    decision_classes: Annotated[dict[str, ClassRules], AfterValidator(_not_built_in)] = {}

    # Policy worker
    signing_key: Folder | None = None

    # Agent and policy workers
    git_author: str = Field(identity.NOBODY, pattern=AUTHOR)
    secrets: Names = []
    pass_env: Names = []
    min_free_mb: int = Field(200, ge=0)
    adaptive: bool = True
    weights: dict[Literal["light", "medium", "heavy"], Needs] = {}
    cut_off_after: Seconds = 300

    # Agent worker
    save_every: Seconds = 60
    drain_grace: SecondsOrZero = 60
    harness: str | None = None
    harnesses: dict[Identifier, HarnessSettings | None] = Field({}, repr=False)
    harness_retry_after: Seconds = 600
    prices: dict[str, Price] = {}
    embedding_model: str = "Xenova/all-MiniLM-L6-v2"
    sandbox: bool = False
    confine: Literal["on", "off"] = "on"
    sandbox_paths: Folders = []
    writable: Folders = []

    # Flower
    flower_auth: str | None = Field(None, pattern="^[^:]+:.+$", repr=False)

    @classmethod
    def load(cls) -> "Settings":
        try:
            return cls()
        except ValidationError as error:
            problems = (
                ": ".join([f"WAVELEASE_{str(name).upper()}", *map(str, inside), problem["msg"]])
                for problem in error.errors()
                for name, *inside in [problem["loc"]]
            )
            raise WaveleaseError(Code.INVALID_SETTINGS, "\n".join(problems)) from None
        except SettingsError as error:
            name = "".join(re.findall(r'field "(\w+)"', str(error))).upper()
            message = f"WAVELEASE_{name} is not valid JSON: {error.__cause__}"
            raise WaveleaseError(Code.INVALID_SETTINGS, message) from None

    def with_others(self, names: Iterable[str], variables: Mapping[str, str]) -> "Settings":
        """With these settings read from another process's variables."""
        values = {}
        for name in names:
            text, field = variables.get(f"WAVELEASE_{name.upper()}"), Settings.model_fields[name]
            written = json.loads(text) if text and isinstance(field.default, dict) else text
            reader = TypeAdapter[object](field.rebuild_annotation())
            values[name] = reader.validate_python(written) if text else field.default
        return self.model_copy(update=values)

    @property
    def database(self) -> str:
        return self.database_url or f"sqlite:///{self.home / 'wavelease.db'}"

    @property
    def backups(self) -> Path:
        return self.home / "backups"

    @property
    def git_identity(self) -> dict[str, str]:
        """The variables that make `git_author` the author and committer."""
        return identity.as_variables(self.git_author)

    @property
    def redis(self) -> str:
        if self.redis_url is None:
            raise WaveleaseError(Code.INVALID_SETTINGS, "Set WAVELEASE_REDIS_URL.")
        return self.redis_url
