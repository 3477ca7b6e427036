"""An export of some spans or of some time says that it is one."""

import gzip
import re
import xml.etree.ElementTree as ET

import pytest

from support.parts import CLOCK, PARTS, program_with_a_span


def heading(svg):
    return [each.text for each in ET.fromstring(svg).findall("{*}text") if each.text]


@pytest.mark.parametrize(("flags", "part"), PARTS)
def test_a_flame_graph_says_when_it_began_and_what_it_shows(pyweft, flags, part):
    program_with_a_span().save(pyweft)
    lines = heading(pyweft.output("export", "-f", "flamegraph", *flags))
    assert re.search(f", from {CLOCK}$", lines[1])
    assert re.fullmatch(part, "".join(lines[2:]))


@pytest.mark.parametrize("name", ["speedscope", "firefox", "graphviz", "pprof"])
def test_a_title_names_the_part(pyweft, name):
    program_with_a_span().save(pyweft)
    pyweft.output("export", "-f", name, "-o", "out", "--span", "GET*")
    data = (pyweft.directory / "out").read_bytes()
    assert b", in spans named GET*" in (gzip.decompress(data) if name == "pprof" else data)
