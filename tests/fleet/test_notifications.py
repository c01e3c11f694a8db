import pytest
from standardwebhooks import Webhook

from tests.fleet.test_spending import report
from tests.support.desk import task
from tests.support.receivers import Mailbox, WebhookReceiver
from tests.support.waiting import until
from wavelease import PlanError, WaveleaseError

pytestmark = pytest.mark.slow


def test_webhooks_are_signed_carry_the_report_and_are_retried(new_fleet):
    fleet = new_fleet().start()
    with WebhookReceiver(failures=1) as receiver:
        verify = Webhook(fleet.client.add_target("ci", receiver.url).secret).verify
        fleet.run(task("unnamed"))
        run = fleet.run(task("a", approval=True), notify=["ci"])
        until(lambda: len(receiver.requests) == 2)
        fleet.client.answer(run.decisions[0].decision_id, "approve")
        until(lambda: len(receiver.requests) == 3)
    refused, raised, ended = (verify(body, headers) for headers, body in receiver.requests)
    ids = [headers["webhook-id"] for headers, _ in receiver.requests]
    assert ids[0] == ids[1] != ids[2]
    assert (refused["type"], raised["data"]["decision"]["class"]) == ("decision.raised", "approval")
    assert (ended["type"], ended["data"]["report"]["run_id"]) == ("run.completed", run.run_id)


def test_mail_tells_of_a_question_and_of_an_overdue_decision_without_a_run(new_fleet):
    fleet = new_fleet(public_url="https://board.example").start()
    with Mailbox() as mailbox:
        fleet.client.add_target("ops", mailbox.url, always=True)
        run = fleet.run(task("a", run=report('{"ask": {"question": "<!channel> Which?"}}')))
        until(lambda: mailbox.messages)
        fleet.client.ask("Renew the key?", due_in="1s")
        until(lambda: len(mailbox.messages) == 3)
    first, *others = mailbox.messages
    body = first.get_payload(decode=True).decode()
    assert first["subject"] == f"Run {run.run_id} needs a decision (question)"
    assert f"wavelease answer {run.decisions[0].decision_id}" in body
    assert f"https://board.example/decisions/{run.decisions[0].decision_id}" in body
    assert "<!channel>" not in body
    assert any("overdue" in message["subject"] for message in others)


def test_a_plan_picks_only_among_registered_targets(fleet):
    with pytest.raises(PlanError, match="no target 'http"):
        fleet.submit(task("a"), notify=["http://127.0.0.1:1/"])
    for url in ("file:///tmp/x", "slack://", "http://", "http://127.0.0..1/"):
        with pytest.raises(WaveleaseError, match="A target is"):
            fleet.client.add_target("bad", url)
