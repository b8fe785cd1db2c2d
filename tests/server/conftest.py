import pytest

from tests.server.running import Visitor, running_app
from tests.support import write_image


@pytest.fixture(scope="package")
def server_files(tmp_path_factory):
    """`open` is named by --allow. The rest is the operator's alone."""
    folder = tmp_path_factory.mktemp("server")
    (folder / "open").mkdir()
    write_image(folder / "open/offered.png", 111, 112)
    (folder / "open/link.png").symlink_to(write_image(folder / "private.png", 333, 334))
    return folder


@pytest.fixture(scope="package")
def shared_url(server_files):
    with running_app("--allow", server_files / "open") as (url, _):
        yield url


@pytest.fixture
def visitor(shared_url):
    with Visitor(shared_url) as visitor:
        yield visitor
