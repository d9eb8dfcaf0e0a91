import httpx2
import pytest
from scim2_client.engines.httpx2 import SyncSCIMClient
from scim2_tester import Status, check_server

from tests.identity.scim.support import TOKEN


@pytest.mark.slow
def test_scim2_tester_finds_no_fault(scim):
    url, headers = f"{scim.server.url}/scim/v2", {"Authorization": f"Bearer {TOKEN}"}
    with httpx2.Client(base_url=url, headers=headers, trust_env=False, timeout=60) as http:
        results = check_server(SyncSCIMClient(http), seed=1)

    assert [(r.title, r.reason) for r in results if r.status is not Status.SUCCESS] == []
    assert len(results) > 200
