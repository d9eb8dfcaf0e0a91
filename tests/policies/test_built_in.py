from typing import ClassVar

import pytest
from msgspec.structs import replace

from policies.arguments import InputSchema
from policies.built_in import BuiltIn
from policies.definitions import Action, Effect

KEY = InputSchema({"properties": {"key": {"type": "string"}}})


class Shelf(BuiltIn, frozen=True, kw_only=True):
    standard: ClassVar[tuple[str, ...]] = "get", "put"

    def built_in(self):
        return {
            "get": Action(effect=Effect.READ, input=KEY, labels=["untrusted"]),
            "put": Action(effect=Effect.WRITE, input=KEY, description="Stores it."),
        }


def shelf(**actions):
    return Shelf(kind="shelf", owner="platform", entitled="*", actions=actions)


def test_with_no_actions_listed_all_are_offered():
    assert list(shelf().actions) == ["get", "put"]


def test_only_listed_actions_are_offered_and_they_keep_what_is_built_in():
    connector = shelf(put=Action(effect=Effect.EXTERNAL, entitled=["finance"]))

    tightened = Action(
        effect=Effect.EXTERNAL, entitled=["finance"], input=KEY, description="Stores it."
    )
    assert connector.actions == {"put": tightened}
    assert replace(connector, owner="finance").actions == connector.actions


def test_labels_add_up():
    connector = shelf(get=Action(effect=Effect.READ, labels=["private"]))

    assert connector.actions["get"].labels == ["private", "untrusted"]


@pytest.mark.parametrize(
    ("name", "action", "complaint"),
    [
        ("take", Action(effect=Effect.WRITE), "this has: get, put"),
        ("put", Action(effect=Effect.READ), "can only be raised"),
        ("put", Action(effect=Effect.WRITE, input=InputSchema({"properties": {}})), "built in"),
    ],
)
def test_a_listing_cannot_loosen_or_invent(name, action, complaint):
    with pytest.raises(ValueError, match=complaint):
        shelf(**{name: action})
