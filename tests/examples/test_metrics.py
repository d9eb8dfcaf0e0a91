import subprocess
import sys
from decimal import Decimal

import duckdb
import pytest

from tests.support.deployment import ok

CONNECTOR = "connectors/shop.yaml"


@pytest.fixture
def database(remit, repo, tmp_path):
    repo.become("metrics")
    path = tmp_path / "shop.duckdb"
    subprocess.run([sys.executable, repo.folder / "make_database.py", path], check=True)
    remit.deployment.give_secret("SHOP_DATABASE", str(path))
    remit.publish()
    return path


def test_the_example_answers_each_person_within_their_rights(remit, database):
    remit.add_person("sales-1@example.com", "sales-emea")
    remit.add_person("finance-1@example.com", "finance")
    sales, finance = (
        remit.agent_token(f"{n}-1@example.com", "analyst") for n in ("sales", "finance")
    )
    by_region = {"metrics": ["revenue"], "dimensions": ["region"]}
    change = {"metrics": ["order_value"], "dimensions": ["channel"]}
    change["before"] = {"from": "2026-02-01", "to": "2026-03-01"}
    change["after"] = {"from": "2026-03-01", "to": "2026-04-01"}

    def result(action, args, token):
        return ok(remit.call(f"shop:{action}", args, token))["result"]

    def figures(token):
        rows = result("query", by_region, token)["rows"]
        return [(row["region"], Decimal(row["revenue"])) for row in rows]

    with duckdb.connect(database, read_only=True) as plain:
        expected = plain.sql(
            "SELECT region, sum(amount) FROM orders JOIN customers c ON c.id = customer_id "
            "WHERE NOT refunded GROUP BY 1 ORDER BY 1"
        ).fetchall()
    assert (figures(finance), figures(sales)) == (expected, expected[1:])
    versions = result("catalog", {}, sales)["metrics"]["revenue"]["versions"]
    assert versions[1]["changed"] == "Refunded orders no longer count."
    total = result("explain_change", change, finance)["total"]
    assert Decimal(total["mix"]) < -9 and abs(Decimal(total["rate"])) < 1
    margin = remit.call("shop:query", {"metrics": ["margin"]}, sales).json()
    assert margin["rule"] == "margin-is-for-finance"
    senseless = remit.call("shop:query", by_region | {"time_zone": "Paris"}, sales).json()
    assert (senseless["status"], senseless["code"]) == ("denied", "invalid_args")


def test_a_sync_refuses_to_change_what_a_live_version_means(remit, repo, database):
    repo.replace(CONNECTOR, "sum: amount - cost", "sum: amount - cost - 2")
    line = repo.read(CONNECTOR).count("\n")

    checked = remit.run("policy", "check", repo.folder, "--base", "HEAD")
    repo.commit()
    (error,) = ok(remit.post("/v1/sync"))["refused"]["errors"]

    assert "`shop:margin@1` differs" in str(error) and "add a new version" in str(error)
    assert checked.returncode == 1 and f"{CONNECTOR}:{line}:" in checked.stdout + checked.stderr
