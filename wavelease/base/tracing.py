"""Traces a run from its submission to each landing, where an OTLP endpoint is set."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import structlog
from opentelemetry import trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

log = structlog.get_logger()

_ENDPOINTS = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
_W3C = TraceContextTextMapPropagator()
# Not the global one, with which libraries would trace every heartbeat.
_tracer: trace.Tracer | None = None


def configure(part: str) -> None:
    global _tracer
    if not any(map(os.environ.get, _ENDPOINTS)):
        return
    try:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ImportError:
        log.warning("an OTLP endpoint is set, but tracing needs the extra `otel`")
        return
    name = os.environ.get("OTEL_SERVICE_NAME", f"wavelease-{part}")
    provider = TracerProvider(resource=Resource.create({"service.name": name}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    _tracer = provider.get_tracer("wavelease")


@contextmanager
def span(
    name: str, parent: str | None = None, began: int | None = None, /, **about: str | int
) -> Iterator[None]:
    """`parent` is a `traceparent`. What is logged inside carries `about` too."""
    with structlog.contextvars.bound_contextvars(**about):
        if _tracer is None:
            yield
            return
        context = _W3C.extract({"traceparent": parent}) if parent else None
        attributes = {f"wavelease.{key}": value for key, value in about.items()}
        # An exception's words can be an agent's own, and stay out of traces.
        with _tracer.start_as_current_span(
            name,
            context,
            attributes=attributes,
            start_time=began,
            record_exception=False,
            set_status_on_exception=False,
        ):
            yield


def conclude(outcome: str, failed: bool) -> None:
    trace.get_current_span().set_attribute("wavelease.outcome", outcome)
    if failed:
        trace.get_current_span().set_status(trace.StatusCode.ERROR)


def current() -> str | None:
    """The `traceparent` by which another process continues this trace."""
    carrier: dict[str, str] = {}
    _W3C.inject(carrier)
    return carrier.get("traceparent")
