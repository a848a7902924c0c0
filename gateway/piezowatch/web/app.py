"""The addresses. Nothing here writes, and /healthz never touches the store."""

import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec
from flask import Flask, Response, request
from prometheus_client import CONTENT_TYPE_LATEST
from werkzeug.exceptions import HTTPException

from piezowatch.errors import InputError
from piezowatch.store.database import reading
from piezowatch.views.health import Health
from piezowatch.views.models import Models
from piezowatch.views.problems import problems
from piezowatch.web import pages
from piezowatch.web.metrics import Metrics
from piezowatch.web.rendering import environment

HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def create_app(models: Callable[[], Models], health: Callable[[], Health]) -> Flask:
    app, templates = Flask(__name__), environment()

    def render(name: str, context: pages.Context, status: int = 200) -> Response:
        now = health()
        common = {"health": now, "problems": problems(now), "settings": models().settings, "now": time.time_ns()}
        return Response(templates.get_template(f"{name}.html").render(common | context, view=name), status)

    def page(name: str, read: Callable[[sqlite3.Connection], pages.Context]) -> Response:
        try:
            with reading(models().settings.state_dir) as db:
                context = read(db)
        except (InputError, sqlite3.Error) as error:
            return render("error", {"message": f"The store cannot be read: {error}"}, 503)
        return render(name, context)

    @app.get("/")
    def overview() -> Response:
        condition, search = request.args.get("show", ""), request.args.get("q", "")[:200]
        number = _number("page") or 1
        return page("overview", lambda db: pages.overview(db, models(), condition, search, number, time.time_ns()))

    @app.get("/path")  # the name is a parameter, since `..` is a valid node but no valid part of an address
    def path() -> Response:
        name, period = request.args.get("name", ""), request.args.get("period", "all")
        return page("path", lambda db: pages.path(db, models(), name, period, _number("event"), time.time_ns()))

    @app.get("/alarms")
    def alarms() -> Response:
        return page("alarms", pages.alarms)

    @app.get("/gateway")
    def gateway() -> Response:
        return page("gateway", lambda db: pages.gateway(db, models()))

    @app.get("/healthz")
    def healthz() -> Response:
        now = health()
        return Response(msgspec.json.encode(now), 200 if now.ok else 503, mimetype="application/json")

    @app.get("/metrics")
    def metrics() -> Response:
        alarms = []
        # When the store fails, the metrics that say so must still come.
        with suppress(InputError, sqlite3.Error), reading(models().settings.state_dir) as db:
            alarms = db.execute("SELECT node, path, alarm, state FROM alarms JOIN paths ON id = path_id").fetchall()
        return Response(Metrics(health(), alarms).text(), content_type=CONTENT_TYPE_LATEST)

    @app.errorhandler(404)
    def not_found(error: HTTPException) -> Response:
        return render("error", {"message": error.description}, 404)

    @app.after_request
    def guard(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response

    return app


def _number(name: str) -> int | None:
    value = request.args.get(name, type=int)
    return value if value is not None and 0 <= value < 2**63 else None
