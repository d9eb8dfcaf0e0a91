from typing import Annotated

from litestar import get
from litestar.params import FromQuery, QueryParameter

from core.web import PEOPLE, Asked, Routes
from tasks.budgets.period import Days
from tasks.budgets.service import Bill, UsageService


def routes(usage: UsageService) -> Routes:
    @get("/v1/usage", opt=PEOPLE, tags=["Budgets"])
    async def read_bill(
        request: Asked,
        month: FromQuery[str | None] = None,
        first: Annotated[str | None, QueryParameter(name="from")] = None,
        to: FromQuery[str | None] = None,
        by: FromQuery[str] = "team,agent,person",
        team: FromQuery[str | None] = None,
    ) -> Bill:
        """What was used in a month, or from one day to another. The default is this month."""
        columns = by.lower().replace(",", " ").split()
        return await usage.bill(request.user, Days.parse(month, first, to), columns, team)

    return [read_bill]
