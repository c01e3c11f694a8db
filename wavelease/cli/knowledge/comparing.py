"""Compares two sets of images, pixel by pixel."""

from dataclasses import dataclass
from functools import reduce
from pathlib import Path

from PIL import Image, ImageChops, ImageOps

from wavelease.api.telemetry import Comparison, Severity
from wavelease.base import images, paths
from wavelease.client import uploads
from wavelease.errors import invalid

_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
# Of 255, in any channel. Less is the noise of compression and of smoothed edges.
_TOLERANCE = 16
_AT_LEAST = {Severity.CRITICAL: 20, Severity.NOTABLE: 2, Severity.MINOR: 0.01, Severity.GOOD: 0}
_MOST_PAIRS = 1_000


@dataclass(frozen=True)
class Pair:
    name: str
    before: Path | None
    after: Path | None


def pairs(before: Path, after: Path) -> list[Pair]:
    """Two files; or those of the same path in two folders."""
    if before.is_file() and after.is_file():
        return [Pair(after.name, before, after)]
    if not (before.is_dir() and after.is_dir()):
        raise invalid("Give two folders, or two files.")
    old, new = _images_in(before), _images_in(after)
    if not 0 < len(names := sorted(old | new)) <= _MOST_PAIRS:
        message = f"They hold {len(names):,} images; it takes from 1 to {_MOST_PAIRS:,}."
        raise invalid(message)
    return [Pair(name, old.get(name), new.get(name)) for name in names]


def compare(pair: Pair) -> tuple[Comparison, bytes | None]:
    """And a picture of where they differ, if they do."""
    old, new = (_read(file) if file else None for file in (pair.before, pair.after))
    if old is None or new is None:
        how, finding = (
            (Severity.NOTABLE, "It is new.") if new else (Severity.CRITICAL, "It is gone.")
        )
        return Comparison(
            name=pair.name, severity=how, percent_different=100, findings=[finding]
        ), None

    width, height = size = max(old.width, new.width), max(old.height, new.height)
    if width * height > images.MOST_PIXELS:
        sizes = f"{old.width} x {old.height} and {new.width} x {new.height}"
        message = f"{pair.name}: images of {sizes} cover more than {images.MOST_PIXELS:,} pixels."
        raise invalid(message)
    mask = Image.new("L", size, 255)  # What only one of them covers differs.
    mask.paste(_where_different(old, new))
    percent = 100 * mask.histogram()[255] / (width * height)
    severity = next(one for one, least in _AT_LEAST.items() if percent >= least)
    findings = []
    if old.size != new.size:
        findings.append(
            f"Its size went from {old.width} x {old.height} to {new.width} x {new.height}."
        )
        severity = severity if severity.is_at_least(Severity.NOTABLE) else Severity.NOTABLE
    if box := mask.getbbox():
        findings.append(f"They differ between ({box[0]}, {box[1]}) and ({box[2]}, {box[3]}).")
    found = Comparison(
        name=pair.name, severity=severity, percent_different=round(percent, 3), findings=findings
    )
    return found, _marked(new, mask) if box else None


def _images_in(folder: Path) -> dict[str, Path]:
    found = (f for f in folder.rglob("*") if f.suffix.lower() in _SUFFIXES and f.is_file())
    # macOS leaves such a file beside each that it copies.
    real = (file for file in found if not file.name.startswith("._"))
    return {paths.from_git(bytes(file.relative_to(folder))): file for file in real}


def _read(file: Path) -> Image.Image:
    """As it looks on a white page."""
    try:
        image = ImageOps.exif_transpose(images.read(uploads.read(file))).convert("RGBA")
    except images.NotAnImage as error:
        raise invalid(f"{file} {error}.") from None
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")


def _where_different(old: Image.Image, new: Image.Image) -> Image.Image:
    shared = (0, 0, min(old.width, new.width), min(old.height, new.height))
    channels = ImageChops.difference(old.crop(shared), new.crop(shared)).split()
    return reduce(ImageChops.lighter, channels).point(lambda value: 255 * (value > _TOLERANCE))


def _marked(image: Image.Image, mask: Image.Image) -> bytes:
    page = Image.new("RGB", mask.size, "white")
    page.paste(image.convert("L").point(lambda value: 170 + value // 3))
    page.paste((220, 0, 80), mask=mask)
    return images.as_png(page.quantize(32))
