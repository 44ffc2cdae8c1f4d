"""Visitor identity and data directories. This module does not import the engine, so that pages start fast."""

import hashlib
import ipaddress
import os
import re
import secrets
import shutil
import time
from contextlib import AbstractContextManager, suppress
from contextvars import ContextVar
from pathlib import Path

import streamlit as st

from gridcore._utils.files import get_data_directory

PROXY_VARIABLE = "GRIDCORE_BEHIND_PROXY"
COOKIE_NAME = "gridcore_visitor"
EXPIRY_DAYS = 14
EXPIRY_SECONDS = EXPIRY_DAYS * 24 * 3600

_thread_visitor_id: ContextVar[str | None] = ContextVar("visitor_id", default=None)


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def is_shared() -> bool:
    """Return whether the server is reachable from other machines, directly or through a proxy."""
    behind_proxy = os.environ.get(PROXY_VARIABLE, "") not in ("", "0")
    # With no address, a running server listens on every interface.
    default_address = "0.0.0.0" if st.runtime.exists() else "localhost"
    return behind_proxy or not is_loopback(st.get_option("server.address") or default_address)


def ensure_token(token: object) -> str:
    """Return `token` if it is 64 hexadecimal digits, or else a new random token."""
    is_valid = isinstance(token, str) and re.fullmatch("[0-9a-f]{64}", token)
    return str(token) if is_valid else secrets.token_hex(32)


def get_visitor_id() -> str:
    """Return the current visitor's id: a one-way hash of the cookie's token, or `local` on a local server."""
    if not is_shared():
        return "local"
    if visitor_id := _thread_visitor_id.get():
        return visitor_id
    if "visitor_id" not in st.session_state:
        # If the browser rejects the cookie, the id and access to the saves last until the tab closes.
        token = ensure_token(st.context.cookies.get(COOKIE_NAME))
        st.session_state.visitor_id = hashlib.sha256(token.encode()).hexdigest()[:32]
        with suppress(FileNotFoundError):  # Reset the expiry time, if the directory exists.
            os.utime(get_visitor_directory())
    return str(st.session_state.visitor_id)


def use_visitor(visitor_id: str) -> AbstractContextManager[object]:
    """Return a context manager that sets the current visitor on a thread that has no Streamlit session."""
    return _thread_visitor_id.set(visitor_id)


def get_visitors_root() -> Path:
    return get_data_directory() / "visitors"


def get_visitor_directory() -> Path:
    """Return the current visitor's data directory, which is created by the first save."""
    return get_visitors_root() / get_visitor_id() if is_shared() else get_data_directory()


def remove_expired_visitors() -> None:
    """Delete the directories of visitors who have been inactive for `EXPIRY_DAYS`."""
    for directory in get_visitors_root().glob("*"):
        if time.time() - directory.stat().st_mtime > EXPIRY_SECONDS:
            shutil.rmtree(directory, ignore_errors=True)
