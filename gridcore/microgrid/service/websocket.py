"""OpenEnv's WebSocket protocol, with one episode per connection."""

import asyncio
from contextlib import suppress
from typing import Any

from fastapi import WebSocket, WebSocketDisconnect
from pydantic_core import to_json

from gridcore.errors import GridcoreError
from gridcore.microgrid.environment import EpisodeStateError
from gridcore.microgrid.service import messages
from gridcore.microgrid.service.episode_store import EpisodeStore
from gridcore.microgrid.service.messages import ResetRequest, SentAction, SocketMessage, parse_message


async def handle_connection(socket: WebSocket, store: EpisodeStore) -> None:
    """Answer messages until the client closes, disconnects or times out, and then remove its episode."""
    await socket.accept()
    session = _SocketSession(store)
    try:
        with suppress(WebSocketDisconnect):
            while (payload := await _receive_message(socket, store.idle_timeout_seconds)) is not None:
                if (reply := session.handle_message(payload)) is None:
                    break
                await socket.send_text(to_json(reply).decode())
            await socket.close()
    finally:
        session.release_episode()


async def _receive_message(socket: WebSocket, timeout_seconds: float) -> bytes | str | None:
    """Return the next text or binary message, or None if none arrives within `timeout_seconds`."""
    try:
        async with asyncio.timeout(timeout_seconds):
            event = await socket.receive()
    except TimeoutError:
        return None
    if event["type"] == "websocket.disconnect":
        raise WebSocketDisconnect
    return event.get("text") or event.get("bytes") or ""


class _SocketSession:
    """The episode and message handlers of one connection."""

    def __init__(self, store: EpisodeStore) -> None:
        self._store = store
        self._episode_id: str | None = None
        self._client_label: str | None = None

    def handle_message(self, payload: bytes | str) -> dict[str, Any] | None:
        """Return the reply to `payload`, or None for a `close` message."""
        try:
            message = parse_message(SocketMessage, payload)
            data = to_json(message.data or {})
            match message.type:
                case "reset":
                    return {"type": "observation", "data": self._reset_episode(parse_message(ResetRequest, data))}
                case "step":
                    if self._episode_id is None:
                        raise EpisodeStateError.from_missing_reset()
                    microgrid = self._store.get_episode(self._episode_id)
                    reply = messages.run_step(microgrid, parse_message(SentAction, data))
                    return {"type": "observation", "data": reply}
                case "state":
                    return {"type": "state", "data": self._get_state()}
                case "close":
                    return None
        except GridcoreError as error:
            _, error_reply = messages.make_error_reply(error)
            return {"type": "error", "data": {"message": error_reply.error, "code": error_reply.code}}

    def release_episode(self) -> None:
        if self._episode_id is not None:
            self._store.remove_episode(self._episode_id)

    def _reset_episode(self, request: ResetRequest) -> dict[str, Any]:
        microgrid = request.create_environment()
        self.release_episode()
        self._episode_id = self._store.add_episode(microgrid)
        # OpenEnv lets a client choose its `episode_id`. It is only echoed, and gives no access to a stored episode.
        self._client_label = request.episode_id
        return {"observation": microgrid.observation, "reward": None, "done": False}

    def _get_state(self) -> dict[str, Any]:
        rewards = self._store.get_episode(self._episode_id).rewards if self._episode_id else []
        return {"episode_id": self._client_label or self._episode_id, "step_count": len(rewards)}
