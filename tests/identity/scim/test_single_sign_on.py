import pytest

from tests.identity.scim.support import TOKEN, Provider, address
from tests.support.browser import Browser

POINTER = {"groups": None, "_claim_names": {"groups": "src1"}, "_claim_sources": {"src1": {}}}


@pytest.mark.slow
def test_a_user_of_entra_from_provisioning_to_deletion(sso_deployment):
    server = sso_deployment.start(REMIT_SCIM_TOKEN=TOKEN)
    scim, email = Provider(server), address()
    scim.group("platform", user := scim.user(userName=email, externalId="object-7"))
    claims = POINTER | {"oid": "object-7", "email_verified": None}

    token = server.person_token(email, **claims)
    me = server.sign_in(email, **claims).me
    assert (me["email"], me["roles"]) == (email, ["admin"])

    assert scim.send("DELETE", f"/Users/{user}").status_code == 204
    assert server.get("/v1/approvals", token).status_code == 401
    refused = server.try_sign_in(Browser(server), email, **claims)
    assert (refused.status_code, "deleted" in refused.text) == (403, True)
    assert len(sso_deployment.sql("SELECT FROM people")) == 1
