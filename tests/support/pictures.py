import io

from PIL import Image, ImageDraw


def picture(box=None, size=(600, 400)):
    """A white PNG, with a black box on it."""
    image, file = Image.new("RGB", size, "white"), io.BytesIO()
    if box:
        ImageDraw.Draw(image).rectangle(box, "black")
    image.save(file, "PNG")
    return file.getvalue()
