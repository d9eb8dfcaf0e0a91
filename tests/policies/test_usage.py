from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from policies.usage import Usage, exact_money


@pytest.mark.parametrize(
    ("amount", "text"),
    [(0.1 * 3, "0.3"), (100, "100"), (100.0, "100"), (-0.0, "0"), (1234567.89 * 3, "3703703.67")],
)
def test_money_is_the_decimal_that_was_meant(amount, text):
    assert str(exact_money(amount)) == text


@given(st.integers(0, 10**14))
def test_every_amount_in_cents_is_exact(cents):
    assert exact_money(cents / 100) == Decimal(cents) / 100


def test_the_smallest_amount_is_not_free():
    assert exact_money(1e-300) == Decimal("1e-12")


@pytest.mark.parametrize("amount", [-1, float("nan"), float("inf"), 1e300, 2**63])
def test_an_absurd_amount_is_refused(amount):
    with pytest.raises(ValueError, match="between 0 and"):
        exact_money(amount)
    with pytest.raises(ValueError, match="between 0 and"):
        Usage(money=Decimal(amount))
