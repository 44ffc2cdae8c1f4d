"""The routes of the service.

No handler awaits after it obtains an episode, so each request is atomic. The docstring of an HTTP
route is published in `/openapi.json`.
"""

import socket
from collections.abc import Callable
from typing import Any

import uvicorn
from fastapi import APIRouter, FastAPI, Request, Response, WebSocket
from pydantic import BaseModel
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import ClientDisconnect

from gridcore.errors import GridcoreError, InputError
from gridcore.microgrid import rules
from gridcore.microgrid.environment import Microgrid
from gridcore.microgrid.model import Action, Observation
from gridcore.microgrid.service import messages
from gridcore.microgrid.service.episode_store import EpisodeStore
from gridcore.microgrid.service.websocket import handle_connection
from gridcore.version import __version__

NAME = "gridcore-microgrid"
DESCRIPTION = "Balance a microgrid with a battery, curtailment and two switches."

router = APIRouter()


def _make_route_options(reply_model: type[BaseModel], body_model: type[BaseModel] | None = None) -> dict[str, Any]:
    """Return the decorator options that describe a route in OpenAPI.

    Handlers parse their requests with `parse_message`, as the WebSocket does, because it is faster than
    FastAPI's validation. FastAPI therefore cannot infer the schemas.
    """
    query_parameter = {"name": "episode_id", "in": "query", "schema": {"type": "string"}}
    options: dict[str, Any] = {
        "response_model": reply_model,
        "responses": {status: {"model": messages.ErrorReply} for status in (404, 409, 422, 429)},
        "openapi_extra": {"parameters": [query_parameter]},
    }
    if body_model is not None:
        schema = body_model.model_json_schema()
        for name, definition in schema.pop("$defs", {}).items():
            for field in schema["properties"].values():
                if {"$ref": f"#/$defs/{name}"} in field.get("anyOf", ()):
                    field["anyOf"] = [definition, {"type": "null"}]
        options["openapi_extra"]["requestBody"] = {"content": {"application/json": {"schema": schema}}}
    return options


@router.post("/step", name="step", **_make_route_options(messages.StepReply, messages.StepRequest))
async def step_episode(request: Request) -> Response:
    """Play one step."""
    body = messages.parse_message(messages.StepRequest, await request.body())
    return _make_response(messages.run_step(_get_episode(body, request), body.action or body))


@router.post("/reset", name="reset", **_make_route_options(messages.ResetReply, messages.ResetRequest))
async def reset_episode(request: Request) -> Response:
    """Start an episode: the default one, a new one of your own, or yours again by its id."""
    body = messages.parse_message(messages.ResetRequest, await request.body())
    microgrid, store = body.create_environment(), request.app.state.episode_store
    if body.new_episode:
        episode_id = store.add_episode(microgrid)
    else:
        episode_id = _resolve_episode_id(body, request)
        store.replace_episode(episode_id, microgrid)
    return _make_response(messages.ResetReply(**dict(microgrid.observation), episode_id=episode_id))


@router.get("/state", name="state", **_make_route_options(Observation))
async def get_state(request: Request) -> Response:
    """The latest observation."""  # noqa: D401
    body = messages.parse_message(messages.EpisodeRequest, await request.body())
    return _make_response(_get_episode(body, request).observation)


@router.post("/grader", name="grader", **_make_route_options(messages.GraderReply, messages.GraderRequest))
async def grade_episode(request: Request) -> Response:
    """Score the episode that the server recorded. Steps not yet played count as 0."""
    body = messages.parse_message(messages.GraderRequest, await request.body())
    return _make_response(messages.compute_grade(_get_episode(body, request), body.task))


@router.get("/tasks", name="tasks")
async def list_tasks() -> dict[str, Any]:  # noqa: D103
    return {"tasks": [_describe_task(task) for task in rules.TASKS.values()]}


@router.get("/health", name="health")
async def get_health() -> dict[str, str]:  # noqa: D103
    return {"status": "healthy"}


@router.get("/", include_in_schema=False)
@router.get("/metadata", name="metadata")
async def get_metadata() -> dict[str, str]:  # noqa: D103
    return {"name": NAME, "version": __version__, "description": DESCRIPTION, "openapi": "/openapi.json"}


@router.get("/schema", name="schema")
async def get_schema() -> dict[str, Any]:  # noqa: D103
    observation = Observation.model_json_schema()
    return {"action": Action.model_json_schema(), "observation": observation, "state": observation}


@router.websocket("/ws")
async def open_websocket(connection: WebSocket) -> None:
    """Serve OpenEnv's WebSocket protocol."""
    await handle_connection(connection, connection.app.state.episode_store)


def create_app() -> FastAPI:
    """Create the application, with an empty episode store."""
    # The /docs and /redoc pages are disabled, because they load scripts from another host.
    app = FastAPI(title=NAME, description=DESCRIPTION, version=__version__, docs_url=None, redoc_url=None)
    app.state.episode_store = EpisodeStore()
    app.include_router(router)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=messages.MAX_MESSAGE_BYTES)

    @app.exception_handler(GridcoreError)
    async def handle_error(request: Request, error: GridcoreError) -> Response:
        status, reply = messages.make_error_reply(error)
        return _make_response(reply, status)

    @app.exception_handler(ClientDisconnect)
    async def handle_disconnect(request: Request, error: ClientDisconnect) -> Response:
        return Response(status_code=400)

    return app


def run_server(host: str, port: int, on_listening: Callable[[str], None]) -> None:
    """Serve until interrupted. `on_listening` is called with the base URL. Port 0 selects a free port."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
    # Accepted connections inherit TCP_NODELAY. Without it, each response waits 40 ms for a delayed ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(create_app(), log_level="warning", access_log=False, ws_max_size=messages.MAX_MESSAGE_BYTES)
    with listener:
        url_host = f"[{host}]" if family == socket.AF_INET6 else host
        on_listening(f"http://{url_host}:{listener.getsockname()[1]}")
        uvicorn.Server(config).run([listener])


def _get_episode(body: messages.EpisodeRequest, request: Request) -> Microgrid:
    return request.app.state.episode_store.get_episode(_resolve_episode_id(body, request))


def _resolve_episode_id(body: messages.EpisodeRequest, request: Request) -> str | None:
    query_episode_id = request.query_params.get("episode_id")
    if body.episode_id is None:
        return query_episode_id
    if query_episode_id not in (None, body.episode_id):
        raise InputError(f"episode_id has different values in the body ({body.episode_id!r:.40}) and in the query.")
    return body.episode_id


def _make_response(reply: BaseModel, status: int = 200) -> Response:
    return Response(reply.model_dump_json(exclude_none=True), status, media_type="application/json")


def _describe_task(task: rules.MicrogridTask) -> dict[str, Any]:
    return {
        "id": task.name,
        "difficulty": task.difficulty,
        "description": task.description,
        "max_steps": task.step_count,
        "reward": task.reward_text,
        "grader": {
            "route": "/grader",
            "score": "the mean reward over max_steps, within 0 to 1",
            "success_threshold": rules.SUCCESS_SCORE,
        },
    }
