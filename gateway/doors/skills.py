"""`GET /v1/skills`."""

from typing import cast

from litestar import get
from litestar.params import FromPath

from core.web import AGENTS, Asked, Routes
from identity.tokens.claims import AgentCaller
from registry.skills.service import Skills, SkillService, WholeSkill


def routes(skills: SkillService) -> Routes:
    @get("/v1/skills", opt=AGENTS, tags=["Skills"])
    async def list_skills(request: Asked) -> Skills:
        """Those that the calling agent's version pins."""
        return await skills.list(cast(AgentCaller, request.user).mandate)

    @get("/v1/skills/{name:str}", opt=AGENTS, tags=["Skills"])
    async def get_skill(request: Asked, name: FromPath[str]) -> WholeSkill:
        return await skills.get(cast(AgentCaller, request.user).mandate, name)

    return [list_skills, get_skill]
