"""The pages of the merge queue and of initiatives."""

from coordinator.features.initiatives import control
from tests.coordinator.web.test_browser import markup
from tests.support.visitor import Visitor
from wavelease.api.initiatives import InitiativeRequest


def test_the_ticked_merges_are_approved_together(shop, desk):
    visitor = Visitor(desk)
    assert "No run waits to merge" in visitor.read("/queue")
    commits = [shop.worked(run, goal=markup("goal")) for run in "abc"]
    page = visitor.read("/queue")
    assert page.index(commits[0][:10]) < page.index(commits[2][:10])
    assert (markup("goal") in page, "<img src=x" in visitor.html("/queue")) == (True, False)
    assert visitor.send("/queue/approve").status_code == 422
    visitor.send("/queue/approve", **{shop.delivery(run).approval: "on" for run in "ac"})
    desk.settle()
    assert shop.remote.files("main") == {"README", "a", "c"}
    assert "refs/wavelease/recovery/" in visitor.read("/runs/b/delivery")


def test_an_initiative_shows_its_charter_as_text_and_is_steered_by_members(desk):
    member, outsider = Visitor(desk), Visitor(desk, "service")
    charter = {"goal": markup("goal"), "risks": [markup("risk")]}
    desk.do(
        control.create, InitiativeRequest(initiative_id="i", charter=charter, members=["human"])
    )
    assert markup("risk") in member.read("/initiatives/i")
    assert "<img src=x" not in member.html("/initiatives/i") + member.html("/initiatives")
    assert outsider.send("/initiatives/i/pause").status_code == 403
    member.send("/initiatives/i/pause")
    assert "paused" in member.read("/initiatives")
