import base64
import json
import time

import httpx
import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support import eventually
from tests.support.deployment import ADMIN, SUPPORT, ok
from tests.support.oauth import claims_in

READ = ("billing:get_invoice", {"invoice_id": "inv_1"})


def encoded(part):
    return base64.urlsafe_b64encode(json.dumps(part).encode()).rstrip(b"=").decode()


def test_an_agents_token_is_a_standard_jwt_under_the_published_keys(remit):
    token = remit.agent_token(initiator="schedule:nightly", run="t-1", scopes=["billing:get_*"])
    published = httpx.get(f"{remit.url}/.well-known/jwks.json", trust_env=False).json()

    key = jwt.PyJWKSet.from_dict(published)[jwt.get_unverified_header(token)["kid"]]
    claims = jwt.decode(token, key, audience="remit")

    assert all("d" not in each for each in published["keys"])
    assert (claims["sub"], claims["act"]) == (
        remit.add_person(SUPPORT)["id"],
        {"sub": "refund-bot"},
    )
    assert (claims["exp"] - claims["iat"], claims["scope"], claims["run"]) == (
        300,
        "billing:get_*",
        "t-1",
    )


def test_forged_tokens_get_401(remit, upstream):
    token = remit.agent_token()
    head, body, signature = token.split(".")
    header, claims = jwt.get_unverified_header(token), claims_in(token)
    forgeries = [
        f"{head}.{encoded(claims | {'act': {'sub': 'other'}})}.{signature}",
        f"{encoded(header | {'alg': 'none'})}.{body}.",
        f"{encoded(header | {'crit': 5})}.{body}.{signature}",
        f"{encoded(['alg'])}.{body}.{signature}",
        f"{encoded(header | {'kid': {}})}.{body}.{signature}",
        jwt.encode(claims, "k" * 32, "HS256", {"kid": header["kid"]}),
        jwt.encode(
            claims, ec.generate_private_key(ec.SECP256R1()), "ES256", {"kid": header["kid"]}
        ),
        jwt.encode(claims, ec.generate_private_key(ec.SECP256R1()), "ES256", {"kid": "other"}),
        "nonsense",
        "..",
    ]

    for forgery in forgeries:
        response = remit.call(*READ, forgery)
        assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert upstream.received == []


def test_a_token_of_the_wrong_kind_gets_401(remit):
    assert remit.call(*READ, remit.person_token(SUPPORT)).status_code == 401
    assert remit.call(*READ, remit.operator_secret).status_code == 401
    assert remit.get("/v1/audit", remit.agent_token()).status_code == 401


def test_a_token_stops_working_when_it_expires_though_it_was_seen_before(remit):
    token = remit.agent_token(ttl=2)
    remit.call(*READ, token)
    time.sleep(max(claims_in(token)["exp"] - time.time(), 0) + 0.01)

    response = remit.call(*READ, token)

    assert (response.status_code, "expired" in response.json()["detail"]) == (401, True)


def test_headers_cannot_change_who_is_calling(remit):
    headers = {"X-Agent-Id": "other", "X-On-Behalf-Of": ADMIN, "X-Forwarded-User": ADMIN}
    body = {"action": READ[0], "args": READ[1]}

    call = ok(
        remit.request(
            "POST", f"/v1/calls?on_behalf_of={ADMIN}", remit.agent_token(), headers, json=body
        )
    )

    assert (call["agent_id"], call["people"][call["on_behalf_of"]]) == ("refund-bot", SUPPORT)


def test_a_flood_of_bad_tokens_is_counted_without_a_row_for_each(remit):
    for number in range(200):
        assert remit.call(*READ, f"forged-{number}").status_code == 401
    remit.deployment.sql("NOTIFY remit, 'tokens.refused'")

    def counted():
        return [e["facts"]["counts"].get("forged", 0) for e in remit.events(type="tokens.refused")]

    eventually(lambda: sum(counted()) >= 200)
    assert len(remit.events()) < 20


def test_rotation_keeps_old_tokens_unless_they_are_revoked(remit, replica):
    old = remit.agent_token()
    new_key = ok(remit.post("/v1/keys/rotate"))["key"]
    new = remit.agent_token()

    assert jwt.get_unverified_header(new)["kid"] == new_key != jwt.get_unverified_header(old)["kid"]
    assert [replica.call(*READ, token).status_code for token in (new, old)] == [200, 200]

    assert remit.post("/v1/keys/rotate", remit.person_token(SUPPORT)).status_code == 403
    ok(remit.post("/v1/keys/rotate?revoke=true"))
    eventually(lambda: [replica.call(*READ, t).status_code for t in (new, old)] == [401, 401])
    ok(replica.call(*READ, remit.agent_token()))


def test_no_private_key_is_stored_in_the_clear(remit):
    stored = remit.deployment.sql("SELECT wrapped FROM keys WHERE purpose = 'signing'")

    assert stored
    assert not any(b"PRIVATE KEY" in row["wrapped"] for row in stored)


@pytest.mark.parametrize(
    ("order", "status", "words"),
    [
        ({"agent": "refundbot"}, 400, "did you mean `refund-bot`"),
        ({"person": "nobody@example.com"}, 404, "not in the directory"),
        ({"ttl": 301}, 400, "300"),
        ({"initiator": "timer"}, 400, "initiator kind"),
        ({"scopes": ["billing"]}, 400, "connector:action"),
    ],
    ids=str,
)
def test_a_bad_order_for_a_token_says_what_is_wrong(remit, order, status, words):
    response = remit.post("/v1/tokens/agent", **order)

    assert (response.status_code, words in response.json()["detail"]) == (status, True)


def test_only_the_operator_issues_tokens_and_adds_people_and_each_leaves_a_row(remit):
    admin = remit.person_token(ADMIN)

    assert remit.post("/v1/tokens/person", admin, person=SUPPORT).status_code == 403
    assert remit.post("/v1/tokens/agent", admin, person=SUPPORT).status_code == 403
    assert remit.post("/v1/people/add", admin, email=ADMIN, groups=["finance"]).status_code == 403
    (issued,) = remit.events(type="token.issued")
    assert issued["actor"]["kind"] == "operator"
    assert admin not in json.dumps(remit.events(details=True)) + remit.log
