import pytest

from crfner.errors import at_command_line


@pytest.fixture(autouse=True, scope="module")
def messages_name_flags():
    with at_command_line():
        yield
