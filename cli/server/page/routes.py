"""The page's routes, and the frame that every view is drawn in."""

from collections.abc import Callable
from functools import cache, partial
from importlib.resources import files

from jinja2 import Environment
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from hindcast.cli.display.changes import book_row, object_row
from hindcast.cli.server.page import cluster_views, downloads, event_views, object_views, sql_view
from hindcast.cli.server.page.background import JobFailure, Underway
from hindcast.cli.server.page.cursor import cursor_of
from hindcast.cli.server.page.links import Links
from hindcast.cli.server.page.visit import Visit
from hindcast.cli.server.replies import NO_SNIFFING, service_of, status_of
from hindcast.core.errors import HindcastError
from hindcast.store.log.reader import open_log
from hindcast.store.report import look

View = Callable[[Visit], cluster_views.Shown | Response]

VIEWS: dict[str, View] = {
    "": cluster_views.verdict_view,
    "queues": cluster_views.queues_view,
    "nodes": cluster_views.nodes_view,
    "waiting": cluster_views.waiting_view,
    "applications": cluster_views.applications_view,
    "events": event_views.events_view,
    "changes": event_views.changes_view,
    "sql": sql_view.sql_view,
    "search": object_views.search_view,
    "object": object_views.object_view,
    "finding": object_views.finding_view,
}
DOWNLOADS: dict[str, View] = {
    "result.csv": downloads.query_result,
    "report.html": downloads.report,
    "ticket.md": downloads.markdown_ticket,
    "reproduction.jsonl": downloads.reproduction,
}
_HEADERS = NO_SNIFFING | {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_MEDIA_TYPES = {"js": "text/javascript", "css": "text/css", "svg": "image/svg+xml"}


@cache
def _templates() -> Environment:
    environment = look.environment(__package__)
    environment.tests |= {
        "underway": lambda value: isinstance(value, Underway),
        "failure": lambda value: isinstance(value, JobFailure),
    }
    environment.filters |= {"book_row": book_row, "object_row": object_row}
    return environment


def _answer(view: View, request: Request) -> Response:
    try:
        # Another site may link to a view, but not make the browser fetch one unseen.
        asker = request.headers.get("sec-fetch-site", "none")
        if asker not in ("none", "same-origin") and request.headers.get("sec-fetch-dest") != "document":
            raise HTTPException(403, "another site asked for this page.")
        with open_log(service_of(request).location) as log:
            response = _draw(view, Visit(request, log))
    except (HindcastError, HTTPException) as error:
        response = _problem(request, error)
    response.headers.update(_HEADERS)
    return response


def _draw(view: View, visit: Visit) -> Response:
    # The cursor comes first, so that its timeline is charted while the view is being made.
    cursor = None if visit.view in DOWNLOADS else cursor_of(visit)
    if isinstance(shown := view(visit), Response):
        return shown
    template = _templates().get_template(f"{visit.view or 'verdict'}_view.html")
    frame = {"name": look.short_name(visit.log.name), "visit": visit, "link": visit.link, "cursor": cursor}
    return HTMLResponse(look.render_with_pod_names(template, visit.log, frame | shown))


def _problem(request: Request, error: HindcastError | HTTPException) -> Response:
    name = service_of(request).name
    message = error.detail if isinstance(error, HTTPException) else str(error).removeprefix(f"{name}: ")
    page = _templates().get_template("problem.html")
    text = page.render(name=look.short_name(name), message=message, link=Links("", {}, 1), visit=None)
    return HTMLResponse(text, status_of(error))


@cache
def _assets() -> dict[str, str]:
    own = (files(__package__) / "static").iterdir()
    texts = {
        file.name: file.read_text(encoding="utf-8") for file in own if _suffix(file.name) in _MEDIA_TYPES
    }
    return texts | {"look.css": look.style_sheet()}


def _suffix(name: str) -> str:
    return name.rpartition(".")[2]


def _asset(request: Request) -> Response:
    if (name := request.path_params["name"]) not in _assets():
        raise HTTPException(404)
    return Response(_assets()[name], headers=_HEADERS, media_type=_MEDIA_TYPES[_suffix(name)])


ROUTES = [
    *(Route(f"/{path}", partial(_answer, view)) for path, view in (VIEWS | DOWNLOADS).items()),
    Route("/static/{name}", _asset),
]
