"""What the page says of the recording before its panels."""

import re

import pytest

from support.parts import CLOCK, PARTS, program_with_a_span


@pytest.mark.parametrize(("flags", "part"), PARTS)
def test_it_says_when_it_began_and_what_it_shows(pyweft, page, flags, part):
    program_with_a_span().save(pyweft)
    page.open(*flags)
    assert re.search(f", from {CLOCK}$", page.text("facts"))
    assert re.fullmatch(part, page.text("part"))
