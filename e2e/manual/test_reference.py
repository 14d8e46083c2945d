"""docs/reference.md says what the CRDs say."""

import pytest

from e2e.chart.files import definitions
from e2e.manual.reference import PAGE, Kind, page


def test_it_is_current():
    assert PAGE.read_text() == page(), "run `make reference`"


def test_a_field_without_a_description_is_refused():
    definition = definitions()[0]
    schema = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    schema["properties"]["spec"]["properties"]["new"] = {"type": "string"}
    with pytest.raises(ValueError, match=r"spec\.new has no description"):
        list(Kind(definition).paragraphs())
