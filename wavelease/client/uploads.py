"""Reads a user's file to send it."""

import base64
from pathlib import Path

from wavelease.api.telemetry import MAX_FILE, TOO_LARGE
from wavelease.errors import Code, WaveleaseError, invalid


def read(file: Path, most: int = MAX_FILE, too_large: str = TOO_LARGE) -> bytes:
    try:
        if file.exists() and not file.is_file():
            raise OSError("it is not a file")
        if file.stat().st_size > most:
            raise WaveleaseError(Code.TOO_LARGE, f"{file} {too_large}.")
        return file.read_bytes()
    except (OSError, ValueError) as error:
        why = getattr(error, "strerror", None) or error
        raise invalid(f"Cannot read {file}: {why}.") from None


def encoded(content: bytes) -> str:
    return base64.b64encode(content).decode()
