"""The upload widget."""

from collections.abc import Callable
from typing import Any

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from gridcore.errors import GridcoreError
from gridcore.ui.components.text import show_error
from gridcore.ui.state.events import bind_value
from gridcore.ui.state.tab import get_tab
from gridcore.ui.storage import rate_limits


def show_file_uploader[T](
    label: str, read_file: Callable[[bytes, str], T], on_upload: Callable[..., object], **options: Any
) -> None:
    """Show an uploader that passes each file's bytes and name to `read_file`, and then calls `on_upload(*results)`.

    The widget is cleared after each upload. The error of a rejected file is shown until the next upload. `options`
    go to `st.file_uploader`.
    """

    def handle_files(files: list[UploadedFile]) -> None:
        results, errors = [], []
        for file in files:
            try:
                with rate_limits.acquire_job_slot():
                    rate_limits.check_upload(file.getvalue(), file.name)
                    results.append(read_file(file.getvalue(), file.name))
            except GridcoreError as error:
                errors.append(str(error))
        get_tab().upload_errors[label] = errors
        if results:
            on_upload(*results)

    key = bind_value(label, list[UploadedFile](), handle_files, read_value=_list_files)
    st.file_uploader(label, key=key, **options)
    for error in get_tab().upload_errors.get(label, ()):
        show_error(error)


def _list_files(value: object) -> list[UploadedFile]:
    files = value if isinstance(value, list) else [value]
    return [file for file in files if isinstance(file, UploadedFile)]
