"""Reads the data of a page without a browser."""

import base64
import gzip
import json
import re


def page_tables(html):
    packed = re.search(r"H4sI[\w+/=\s]+", html)[0]
    return json.loads(gzip.decompress(base64.b64decode(packed)).partition(b"\n")[0])
