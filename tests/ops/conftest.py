import checks
import pytest


@pytest.fixture(autouse=True)
def seeded(request):
    """Each test gets the same random data, whichever others run."""
    checks.reseed(request.node.name)
