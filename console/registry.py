"""Who owns an agent, skill or tool, what it can reach, why it is live, and what changed."""

from typing import Any

from litestar import get
from litestar.params import FromPath

from console import forms
from console.governance import find
from console.pages import Page, Pages
from core.web import SIGNED_IN, Asked, Routes
from registry.versions.service import VersionService
from registry.versions.version import Key


def routes(pages: Pages, versions: VersionService) -> Routes:
    def show(request: Asked, template: str, commit: str, **values: Any) -> Page:
        return pages.render(request, f"registry/{template}.html", 200, commit=commit, **values)

    @get("/governance/registry", opt=SIGNED_IN)
    async def list_versions(request: Asked) -> Page:
        listing, query = await versions.listing(request.user), forms.filled(request.query_params)
        entries = {f"{each.kind}/{each.name}": each for each in listing.entries}
        found = find(query, ((path, each.owner) for path, each in entries.items()))
        return show(request, "index", listing.commit, entries=entries, found=found, query=query)

    @get("/governance/registry/{kind:str}/{name:str}", opt=SIGNED_IN)
    async def show_version(request: Asked, kind: FromPath[str], name: FromPath[str]) -> Page:
        profile = await versions.profile(request.user, Key(kind, name))
        return show(request, "profile", profile.commit, profile=profile)

    @get("/governance/registry/{kind:str}/{name:str}/diff", opt=SIGNED_IN)
    async def compare_versions(request: Asked, kind: FromPath[str], name: FromPath[str]) -> Page:
        query = forms.filled(request.query_params)
        diff = await versions.diff(
            request.user, Key(kind, name), query.get("old"), query.get("new")
        )
        return show(request, "diff", diff.commit, diff=diff, kind=kind, name=name)

    return [pages.router(list_versions, show_version, compare_versions)]
