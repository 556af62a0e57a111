"""The dashboard's routes. All are read-only."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel, ValidationError
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Route

from bayestream.schemas.dashboard import CurvesQuery, StreamQuery
from bayestream.service import charts
from bayestream.service.dashboard.curves import curves
from bayestream.service.dashboard.fleet import Fleet

LOCAL_HOSTS = ("localhost", "127.0.0.1", "[::1]")

_HEADERS = {
    "Cache-Control": "no-cache",
    "X-Content-Type-Options": "nosniff",
    # Plotly styles its elements inline, and paints heat maps as images.
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:"
    ),
}


def create_app(fleet: Fleet, allowed_hosts: Sequence[str] = ()) -> Starlette:
    static = {path.name: path for path in (Path(__file__).parent / "static").iterdir()}
    files = charts.assets() | static

    def file(request: Request) -> Response:
        if path := files.get(request.path_params.get("name", "index.html")):
            return FileResponse(path, headers=_HEADERS)
        raise HTTPException(404, "there is no such file")

    def overview(_: Request) -> Response:
        return _json(fleet.overview())

    def streams(request: Request) -> Response:
        return _json(fleet.page(StreamQuery.model_validate(dict(request.query_params))))

    def stream(request: Request) -> Response:
        if detail := fleet.detail(request.query_params.get("name", "")):
            return _json(detail)
        raise HTTPException(404, "name: there is no such stream")

    def model_curves(request: Request) -> Response:
        query = CurvesQuery.model_validate(dict(request.query_params))
        model = fleet.model(query.model)
        if model is None:
            raise HTTPException(404, "model: there is no summary of such a model")
        if not {query.x, query.y or query.x} <= set(model.features):
            raise HTTPException(404, "x, y: the model's summary has no such feature")
        return _json(curves(model, query.x, query.y))

    hosts = [*LOCAL_HOSTS, *allowed_hosts]
    return Starlette(
        routes=[
            Route("/", file),
            Route("/static/{name}", file),
            Route("/api/overview", overview),
            Route("/api/streams", streams),
            Route("/api/stream", stream),
            Route("/api/curves", model_curves),
        ],
        middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=hosts, www_redirect=False)],
        exception_handlers={HTTPException: _refuse, ValidationError: _refuse},
    )


def _json(answer: BaseModel) -> Response:
    return Response(answer.model_dump_json(), media_type="application/json", headers=_HEADERS)


def _refuse(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    assert isinstance(error, ValidationError)
    faults = "; ".join(f"{fault['loc'][0]}: {fault['msg']}" for fault in error.errors())
    return JSONResponse({"error": faults}, 400)
