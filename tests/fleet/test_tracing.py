import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.desk import task
from tests.support.receivers import WebhookReceiver
from tests.support.waiting import until

pytestmark = pytest.mark.slow


def spans(collector):
    requests = (ExportTraceServiceRequest.FromString(body) for _, body in list(collector.requests))
    scopes = (scope for r in requests for part in r.resource_spans for scope in part.scope_spans)
    return [span for scope in scopes for span in scope.spans]


def test_one_trace_leads_from_the_submission_to_the_landing(new_fleet, repo):
    with WebhookReceiver() as collector:
        fleet = new_fleet()
        fleet.env["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"] = collector.url
        fleet.env["OTEL_BSP_SCHEDULE_DELAY"] = "100"
        report = fleet.start().run(task("a", run="echo x > a", verify="true"), repo=repo)
        until(lambda: {"submit", "attempt", "land"} <= {span.name for span in spans(collector)})
    found = {span.span_id: span for span in spans(collector)}
    parents = {
        span.name: getattr(found.get(span.parent_span_id), "name", None) for span in found.values()
    }
    assert parents == {
        "submit": None,
        **dict.fromkeys(("attempt", "land"), "submit"),
        **dict.fromkeys(("checkout", "agent", "verify", "save"), "attempt"),
    }
    assert len({span.trace_id for span in found.values()}) == 1
    (land,) = (span for span in found.values() if span.name == "land")
    about = {one.key.removeprefix("wavelease."): one.value.string_value for one in land.attributes}
    attempt = report.tasks[0].attempts[0].attempt_id
    assert about == {
        "run_id": report.run_id,
        "task": "a",
        "attempt_id": attempt,
        "outcome": "succeeded",
    }
