"""Requests on every real server, as each user. `make check-servers` runs this."""

import pytest

from support.servers import SERVERS, USERS, operator
from support.spans import assert_requests_get_their_own_time


@pytest.mark.parametrize("user", USERS)
@pytest.mark.parametrize("kind", SERVERS)
def test_interleaved_requests_get_their_own_time(pyweft, kind, user):
    with operator(pyweft, user) as theirs:
        assert_requests_get_their_own_time(theirs, kind, rounds=6)
