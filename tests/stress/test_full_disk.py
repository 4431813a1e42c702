import subprocess
from itertools import islice
from uuid import uuid4

import pytest

from tests.people import sign_in
from tests.server import Server
from tests.site.test_replies import sing


@pytest.fixture
def disk(tmp_path):
    (folder := tmp_path / "disk").mkdir()
    if subprocess.call(["mount", "-t", "tmpfs", "-o", "size=40m", "tmpfs", folder]):
        pytest.skip("Mounting a small disk needs root.")
    yield folder
    subprocess.check_call(["umount", "--lazy", folder])


def test_a_disk_that_really_fills(disk, tmp_path):
    site = Server(disk, TMPDIR=str(disk))
    site.log = tmp_path / "site.log"
    with site:
        guest = site.visitor()
        shelf = guest.post("/memory/new", data={"name": "Files"}).headers["HX-Redirect"]
        conversation, reply = sing(guest, max_new_tokens=40, seconds_per_token=0.1)
        events = guest.events(f"/api/messages/{reply}/stream")
        next(events)
        with pytest.raises(OSError, match="No space"):
            (disk / "filler").write_bytes(bytes(50 * 10**6))
        for refused in (
            guest.post(f"/c/{uuid4()}/send", data={"text": "Hi"}),
            guest.post(f"{shelf}add", files={"files": ("long.txt", b"Words. " * 10**6)}),
            sign_in(site.visitor(), "signup", "late"),
        ):
            assert (refused.status_code, "disk" in refused.text) == (503, True)
            assert refused.headers["Retry-After"]
        assert guest.get(f"/c/{conversation}/").status_code == 200
        assert len(list(islice(events, 39))) == 39
        (disk / "filler").unlink()
        assert guest.settled(conversation)["status"] == "done"
        assert len(guest.tokens(f"/api/messages/{reply}/stream")) == 40
        assert guest.settled(sing(guest, max_new_tokens=1)[0])["status"] == "done"
