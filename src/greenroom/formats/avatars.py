"""A character's picture, always as a PNG that holds nothing else."""

import io
import zlib

from greenroom.errors import InvalidFile, TooLarge
from greenroom.formats.png import SIGNATURE, check_pixels, split_png

_LONGEST_SIDE = 2_048


def as_avatar(picture: bytes) -> bytes:
    """Takes a PNG, JPEG, WebP, GIF or AVIF picture. All but a PNG are scaled to a sane size."""
    if picture.startswith(SIGNATURE):
        return split_png(picture)[0]
    # Pillow takes a while to load, and most cards never need it.
    from PIL import Image, ImageOps

    try:
        with Image.open(io.BytesIO(picture), formats=("JPEG", "WEBP", "GIF", "AVIF")) as image:
            check_pixels(*image.size)
            image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
            upright = ImageOps.exif_transpose(image)
            saved = io.BytesIO()
            upright.convert("RGBA" if upright.has_transparency_data else "RGB").save(saved, "PNG")
    except Image.DecompressionBombError:
        raise TooLarge("The picture has too many pixels. Use a smaller one.") from None
    except OSError, ValueError, SyntaxError, RuntimeError, EOFError:
        raise InvalidFile("The picture cannot be read. Use a PNG, JPEG, WebP or GIF.") from None
    return split_png(saved.getvalue())[0]


def plain_avatar(name: str) -> bytes:
    """A silhouette in a colour that the name decides."""
    from PIL import Image, ImageDraw

    hue = zlib.crc32(name.encode()) % 360
    image = Image.new("RGB", (400, 600), f"hsl({hue},30%,30%)")
    draw = ImageDraw.Draw(image)
    for shape in ((115, 140, 285, 310), (40, 340, 360, 800)):
        draw.ellipse(shape, fill=f"hsl({hue},30%,60%)")
    saved = io.BytesIO()
    image.save(saved, "PNG")
    return saved.getvalue()
