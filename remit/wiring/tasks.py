"""The task board."""

from msgspec import Struct

from core.database import Connection
from identity.people.service_accounts import ServiceAccounts
from remit.wiring.base import Base
from remit.wiring.governance import Governance
from remit.wiring.identity import Identity
from remit.wiring.oauth import OAuth
from tasks.board.access import Access
from tasks.board.board import Board
from tasks.board.claiming import Claiming
from tasks.board.drafts import Drafts
from tasks.board.grants import TaskGrants
from tasks.board.labels import Labels
from tasks.board.posting import Posting
from tasks.board.reading import Reading
from tasks.board.sweeper import Sweeper
from tasks.board.texts import TextStore
from tasks.board.working import Working


class Tasks(Struct, frozen=True, kw_only=True):
    board: Board
    drafts: Drafts
    access: Access
    reading: Reading
    posting: Posting
    claiming: Claiming
    working: Working


async def build_tasks(
    base: Base, governance: Governance, identity: Identity, oauth: OAuth
) -> Tasks:
    database, log = base.database, base.log
    registry, directory = governance.registry, governance.directory
    board = Board(log, TextStore(base.vault), Labels(database, log))
    access = Access(database, registry, directory)
    accounts = ServiceAccounts(database, identity.roster, directory)
    drafts = Drafts(registry, directory, accounts, oauth.delegations)
    claiming = Claiming(database, log, registry, directory, identity.signer, board, access)
    grants = TaskGrants(database, claiming)
    identity.tokens.task_mandate = grants.for_operator
    base.repeat(*Sweeper(database, board).duties())
    return Tasks(
        board=board,
        drafts=drafts,
        access=access,
        reading=Reading(database, board, access),
        posting=Posting(database, board, drafts, access),
        claiming=claiming,
        working=Working(database, board, access, _no_artifacts),
    )


async def _no_artifacts(connection: Connection, task_id: str) -> list[str]:
    return []
