"""Work that Remit posts by itself: schedules, inbound events and pipelines."""

from msgspec import Struct

from remit.wiring.base import Base
from remit.wiring.governance import Governance
from remit.wiring.tasks import Tasks
from tasks.pipelines.drafting import Drafting
from tasks.pipelines.engine import Engine
from tasks.pipelines.service import PipelineService
from tasks.schedules.clock import Clock
from tasks.schedules.events import REFUSED, Events
from tasks.schedules.launcher import Launcher
from tasks.schedules.service import ScheduleService


class Automation(Struct, frozen=True):
    schedules: ScheduleService
    events: Events
    pipelines: PipelineService


async def build_automation(base: Base, governance: Governance, tasks: Tasks) -> Automation:
    database, registry, directory = base.database, governance.registry, governance.directory
    drafting = Drafting(database, directory, tasks.drafts, tasks.board.texts)
    engine = Engine(database, base.log, registry, tasks.board, drafting)
    launcher = Launcher(base.log, tasks.board, tasks.drafts, tasks.access, engine)
    events = Events(
        database=database,
        registry=registry,
        environment=base.environment,
        launcher=launcher,
        refusals=base.tally(REFUSED),
        key=await base.keyring.shared("deliveries"),
    )
    base.subscribe(engine.subscriber())
    base.repeat(*engine.duties(), *Clock(database, registry, launcher).duties(), *events.duties())
    return Automation(
        ScheduleService(database, registry, launcher),
        events,
        PipelineService(
            database, registry, directory, tasks.access, tasks.drafts, engine, tasks.repeats
        ),
    )
