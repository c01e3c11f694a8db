"""Signing in and out."""

from collections.abc import Callable
from contextlib import suppress

from fastapi import Request, Response

from coordinator.access import sign_ins
from coordinator.inputs import Service
from coordinator.web.rendering import Pages, redirect, render
from coordinator.web.visitors import Form, SameSiteForm, cookie_name, secret_of
from wavelease.errors import Code, WaveleaseError

router = Pages()

_REFUSALS: dict[str, int] = {Code.UNAUTHENTICATED: 401, Code.FORBIDDEN: 403}


@router.get("/sign-in")
def door(request: Request, backend: Service, code: str = "", next: str = "") -> Response:
    with suppress(WaveleaseError):  # So that a link cannot turn someone into someone else.
        sign_ins.authenticate(backend, secret_of(request))
        return redirect(next)
    if code:
        return _admit(request, lambda: sign_ins.with_link(backend, code), next)
    return render(request, "sign_in", problem=None, next=next)


@router.post("/sign-in")
def sign_in(request: Request, backend: Service, form: SameSiteForm) -> Response:
    token, then = form.get("token", "").strip(), form.get("next", "")
    return _admit(request, lambda: sign_ins.with_token(backend, token), then)


@router.post("/sign-out")
def sign_out(request: Request, backend: Service, _: Form) -> Response:
    sign_ins.end(backend, secret_of(request))
    response = redirect("/sign-in")
    response.delete_cookie(cookie_name(request))
    return response


def _admit(request: Request, begin: Callable[[], str], then: str) -> Response:
    try:
        secret = begin()
    except WaveleaseError as error:
        if error.code not in _REFUSALS:
            raise
        problem = str(error).removesuffix("Check WAVELEASE_TOKEN.")
        return render(request, "sign_in", _REFUSALS[error.code], problem=problem, next=then)
    # Behind a proxy that ends TLS, the request itself says `http`.
    headers, response = request.headers, redirect(then)
    schemes = (request.scope["scheme"], headers.get("x-forwarded-proto"), headers.get("origin"))
    response.set_cookie(
        cookie_name(request),
        secret,
        max_age=int(sign_ins.COOKIE_LASTS.total_seconds()),
        secure=any((scheme or "").startswith("https") for scheme in schemes),
        httponly=True,
        samesite="lax",
    )
    return response
