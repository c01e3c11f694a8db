"""Who is calling /mcp/program, from where, and whether their product is theirs to change."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from starlette.requests import Request

from coordinator.access.principal import Principal
from coordinator.engine.core.backend import Backend
from coordinator.features.program import owning
from coordinator.mcp.tools import driver_of
from wavelease.api.program import ProductOwnRequest
from wavelease.api.wire import SESSION_HEADER
from wavelease.base.text import listed
from wavelease.errors import invalid


@dataclass(frozen=True)
class Caller:
    backend: Backend
    principal: Principal
    repo: str | None
    session: str

    @property
    def who(self) -> tuple[Backend, Principal]:
        return self.backend, self.principal

    @property
    def products_here(self) -> list[str]:
        return owning.concerned(*self.who, repo=self.repo)

    def product(self, named: str | None) -> str:
        if len(found := [named] if named else self.products_here) != 1:
            hint = f"it is one of {listed(found)}" if found else "see product, action detect"
            raise invalid(f"Pass `product`; {hint}.")
        return found[0]

    @contextmanager
    def holding(self, *products: str) -> Iterator[None]:
        """Around a change: takes or renews their leases. One that is refused has taken none."""
        with ExitStack() as undo:
            for name in products:
                was_free = owning.is_free(*self.who, name)
                owning.own(*self.who, name, ProductOwnRequest(session=self.session))
                if was_free:
                    undo.callback(owning.release_as, *self.who, name, self.session)
            yield
            undo.pop_all()


def caller_of(backend: Backend, request: Request) -> Caller:
    driver, session = driver_of(request), request.headers.get(SESSION_HEADER, "").strip()[:100]
    return Caller(backend, driver.principal, driver.repo, session or "default")


def given(**fields: object) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value is not None}
