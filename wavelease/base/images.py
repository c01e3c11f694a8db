"""Reads the images that are safe to show in a page: those that cannot hold a script."""

import io
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from PIL.Image import Image

FORMATS = ("PNG", "JPEG", "GIF", "WEBP")
MOST_PIXELS = 50_000_000


class NotAnImage(ValueError):
    pass


def read(content: bytes) -> "Image":
    from PIL import Image

    try:
        image = Image.open(io.BytesIO(content), formats=FORMATS)
        if image.width * image.height > MOST_PIXELS:
            raise Image.DecompressionBombError
        image.load()
    except Image.DecompressionBombError:
        raise NotAnImage(f"has more than {MOST_PIXELS:,} pixels") from None
    except (OSError, SyntaxError, ValueError):
        raise NotAnImage("is not a whole PNG, JPEG, GIF or WebP image") from None
    return image


def as_png(image: "Image") -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "PNG")
    return buffer.getvalue()
