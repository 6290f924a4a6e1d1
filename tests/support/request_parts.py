"""What the tests of the handler and of the server send and expect."""

import base64
import io

import pytest

from support.tiny import picture

TEXT = "we saw Ana and Bo here today"


def encoded(image):
    file = io.BytesIO()
    image.save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()


def near(entities):
    assert entities
    return [_near(entity) for entity in entities]


def _near(value):
    if isinstance(value, dict):
        return {name: _near(item) for name, item in value.items()}
    return pytest.approx(value, abs=1e-4)


def eager(tagger):
    """Makes an untrained tagger find entities in any text."""
    tagger.model.classifier.linear.bias.data[0] -= 20
    return tagger


RED, BLUE = encoded(picture("PER")), encoded(picture("LOC"))
