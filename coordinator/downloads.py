"""Answers with a stored file, for the API and the board alike."""

from urllib.parse import quote

from fastapi import Response

from coordinator.features.telemetry.files import records


def served(file: records.Download) -> Response:
    """As a picture, as plain text or as a download; and whichever it is, it can run nothing."""
    how = "inline" if file.media_type.startswith(("image/", "text/")) else "attachment"
    name = quote(file.name.replace("\\", "/").rpartition("/")[2][-200:], safe="")
    headers = {
        "content-disposition": f"{how}; filename*=UTF-8''{name}",
        "content-security-policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'",
        "x-content-type-options": "nosniff",
        "cross-origin-resource-policy": "same-origin",
        "cache-control": "no-store",
    }
    return Response(file.content, headers=headers, media_type=file.media_type)
