"""Every test here runs on each backend, as each user, and must leave nothing behind."""

import pytest


@pytest.fixture(autouse=True)
def tidy_on_every_backend(nyxbox, backend, user):
    yield
    nyxbox.assert_nothing_left()
