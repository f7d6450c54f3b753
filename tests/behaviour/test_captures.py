"""Files that are read back once the child has ended."""

import base64

import pytest

pytestmark = pytest.mark.parametrize("snapshot", [[], ["--snapshot"]], ids=["in-place", "snapshot"])


def capture(nyxbox, flags, script, *paths):
    return nyxbox.sh(script, *flags, *(f"--capture={path}" for path in paths))


@pytest.mark.core
def test_written_untouched_and_absent_files(nyxbox, snapshot):
    for name in ("old", "gone"):
        (nyxbox.workspace / name).write_text("old\n")
    script = "mkdir d; echo 42 >d/new; : >empty; rm gone; exit 1"
    result = capture(nyxbox, snapshot, script, "d/new", "empty", "old", "gone", "absent")
    assert result["captured_files"] == {
        "d/new": {"content": "42\n", "bytes": 3, "truncated": False},
        "empty": {"content": "", "bytes": 0, "truncated": False},
        "old": {"content": "old\n", "bytes": 4, "truncated": False},
        "gone": None,
        "absent": None,
    }
    assert result["refusals"] == []


def test_bytes_that_are_not_utf8(nyxbox, snapshot):
    file = capture(nyxbox, snapshot, r"printf 'a\377\000' >f", "f")["captured_files"]["f"]
    assert (file["content"], base64.b64decode(file["content_base64"])) == ("a\ufffd\0", b"a\xff\0")


def test_the_cap_applies_to_each_file(nyxbox, snapshot):
    script = "printf 1234 >fits; printf 12345 >over"
    result = capture(nyxbox, [*snapshot, "--max-capture", "4"], script, "fits", "over")
    assert result["captured_files"] == {
        "fits": {"content": "1234", "bytes": 4, "truncated": False},
        "over": {"content": "1234", "bytes": 5, "truncated": True},
    }


def test_a_huge_hole_is_not_read_through(nyxbox, snapshot):
    result = capture(nyxbox, [*snapshot, "--max-capture", "1"], "truncate -s 1T hole", "hole")
    assert result["captured_files"]["hole"]["bytes"] == 1 << 40


def test_a_link_within_the_workspace_is_followed(nyxbox, snapshot):
    result = capture(nyxbox, snapshot, "mkdir d; echo in >d/f; ln -s d/f link", "link")
    assert result["captured_files"]["link"]["content"] == "in\n"


@pytest.mark.parametrize(
    "script",
    [
        "mkdir d; ln -s {outside}/f d/f",
        "mkdir d; ln -s ../../outside/f d/f",
        "ln -s {outside} d",
        "mkdir d; ln -s /dev/zero d/f",
        "mkdir d; ln -s f d/f",
        "mkdir d; mkfifo d/f",
        "mkdir -p d/f",
    ],
    ids=["absolute-link", "relative-link", "linked-folder", "device", "loop", "fifo", "folder"],
)
def test_anything_but_a_file_of_the_workspace_is_refused(nyxbox, snapshot, script):
    (nyxbox.outside / "f").write_text("secret")
    script = script.format(outside=nyxbox.outside) + " && echo fine >control"
    result = capture(nyxbox, snapshot, script, "d/f", "control")
    result.ok()
    assert result["captured_files"]["d/f"] is None
    assert result["captured_files"]["control"]["content"] == "fine\n"
    assert ["d/f" in line for line in result["refusals"]] == [True]
