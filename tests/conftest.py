import pytest

pytest.register_assert_rewrite("driving")


@pytest.fixture
def agent():
    """A small agent with 3 sensors and 3 actions that has learnt something, in mid-episode."""
    from driving import trained

    return trained()
