"""What the page sends. A picture can only be bytes, so no path or URL reaches the tagger."""

from pydantic import Base64Bytes, BaseModel, ValidationError

MAX_CHARACTERS = 5000
MAX_PICTURES = 10
MAX_PICTURE_BYTES = 50_000_000
"""For a post's pictures together. The page checks it before it reads a file."""
MAX_REQUEST_BYTES = MAX_PICTURE_BYTES * 4 // 3 + 1_000_000


class FormPicture(BaseModel):
    """A picture, a caption, or both."""

    image: Base64Bytes | None = None
    caption: str = ""


class Form(BaseModel):
    """The visitor's post."""

    text: str
    context: str = ""
    pictures: list[FormPicture] = []

    def post(self) -> dict[str, object]:
        """The form as a tagger takes it."""
        return {
            "text": self.text,
            "context": self.context.strip() or None,
            "images": [picture.image for picture in self.pictures],
            "captions": [picture.caption.strip() or None for picture in self.pictures],
        }


def read_form(body: bytes) -> Form:
    """Check a request's JSON. A `ValueError` tells the visitor what is wrong."""
    try:
        form = Form.model_validate_json(body)
    except ValidationError:
        raise ValueError("A request is JSON with text, context and pictures, the last in base64.") from None
    if not form.text.strip() and not any(picture.image for picture in form.pictures):
        raise ValueError("Write a post to tag, add a picture, or choose an example.")
    if len(form.pictures) > MAX_PICTURES:
        raise ValueError(f"The post has {len(form.pictures):,} pictures; this page takes {MAX_PICTURES}.")
    texts = [("text", form.text), ("context", form.context), *(("caption", p.caption) for p in form.pictures)]
    for name, text in texts:
        if len(text) > MAX_CHARACTERS:
            raise ValueError(f"The {name} has {len(text):,} characters; this page takes {MAX_CHARACTERS:,}.")
    for number, picture in enumerate(form.pictures, 1):
        if picture.image is None and not picture.caption.strip():
            raise ValueError(f"Picture {number} has neither a file nor a caption. Write one, or remove it.")
    return form
