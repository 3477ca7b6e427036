"""Requests on real servers, each as one user. check_servers.py has every pair."""

import pytest

from support.servers import operator
from support.spans import assert_requests_get_their_own_time


@pytest.mark.parametrize(
    ("kind", "user"),
    [
        ("gthread", "root"),
        ("gevent", "ordinary"),
        ("asyncio", "ordinary"),
        ("uvloop", "root"),
        ("pooled", "ordinary"),
        ("celery", "ordinary"),
    ],
)
def test_interleaved_requests_get_their_own_time(pyweft, kind, user):
    with operator(pyweft, user) as theirs:
        assert_requests_get_their_own_time(theirs, kind, rounds=6)
