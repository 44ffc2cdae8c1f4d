"""ASGI middleware: the Host check of a local server, and the visitor cookie of a shared one."""

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from gridcore.ui.storage import visitor


class HostCheckMiddleware:
    """Reject requests to a local server whose Host header is not a loopback name.

    Without this check, a proxy or DNS rebinding would expose the owner's saves and API key.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_exempt = scope["type"] == "lifespan" or visitor.is_shared()
        if is_exempt or visitor.is_loopback(HTTPConnection(scope).url.hostname):
            return await self.app(scope, receive, send)
        message = "This server is for its own machine. Behind a proxy, start it with --behind-proxy."
        rejection = PlainTextResponse(message, 403) if scope["type"] == "http" else WebSocketClose()
        return await rejection(scope, receive, send)


class VisitorCookieMiddleware:
    """On a shared server, set a cookie with the visitor's token on each HTML response."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_cookie(message: Message) -> None:
            if message["type"] == "http.response.start":
                _set_visitor_cookie(HTTPConnection(scope), MutableHeaders(scope=message))
            await send(message)

        await self.app(scope, receive, send_with_cookie if scope["type"] == "http" and visitor.is_shared() else send)


def _set_visitor_cookie(connection: HTTPConnection, headers: MutableHeaders) -> None:
    if headers.get("content-type", "").startswith("text/html"):
        token = visitor.ensure_token(connection.cookies.get(visitor.COOKIE_NAME))
        is_https = connection.headers.get("x-forwarded-proto", connection.url.scheme) == "https"
        attributes = f"Max-Age={visitor.EXPIRY_SECONDS}; Path=/; HttpOnly; SameSite=Lax{'; Secure' * is_https}"
        headers["cache-control"] = "no-store"  # No cache may serve this token to another visitor.
        headers.append("set-cookie", f"{visitor.COOKIE_NAME}={token}; {attributes}")
