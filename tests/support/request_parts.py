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
    return [pytest.approx(entity, abs=1e-4) for entity in entities]


def eager(tagger):
    """Makes an untrained tagger find entities in any text."""
    tagger.model.classifier.linear.bias.data[0] -= 20
    return tagger


RED, BLUE = encoded(picture("PER")), encoded(picture("LOC"))
