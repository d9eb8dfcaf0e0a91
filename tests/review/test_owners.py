from core.ids import new_id
from review.owners import WATCH
from tests.support import eventually
from tests.support.browser import signed_in
from tests.support.deployment import ADMIN, ok
from tests.support.releases import AGENT


def has_left(remit):
    return ok(remit.get("/v1/registry/agent/refund-bot"))["entry"]["owner_has_left"]


def owned_by(remit, owner):
    remit.deployment.repo.replace(AGENT, "support-tools@example.com", owner)
    remit.publish()
    eventually(lambda: remit.deployment.sql("SELECT FROM agent_owners WHERE owner = $1", owner))
    assert not has_left(remit)


def test_an_agent_is_flagged_once_when_its_owner_leaves_and_until_it_has_another(remit, repo):
    remit.add_person(owner := f"owner-{new_id()}@example.com")
    owned_by(remit, owner.upper())

    ok(remit.post("/v1/people/remove", email=owner))

    eventually(lambda: has_left(remit))
    assert "Has left" in signed_in(remit, ADMIN).get("/governance").text
    repo.replace(AGENT, owner.upper(), "list@example.com")
    remit.publish()
    assert not has_left(remit)
    assert [each["agent_id"] for each in remit.events(type="agent.orphaned")] == ["refund-bot"]


def test_a_group_has_left_while_nobody_is_in_it(remit):
    def regroup(groups):
        remit.deployment.sql("UPDATE people SET groups = $1 WHERE email = $2", groups, member)
        remit.deployment.sql("SELECT pg_notify('remit', $1)", WATCH)

    remit.add_person(member := f"member-{new_id()}@example.com", group := new_id())
    owned_by(remit, group)

    regroup([])
    eventually(lambda: has_left(remit))
    regroup([group])
    eventually(lambda: not has_left(remit))
