"""Written files replace their last version whole, and keep what the user set up around them."""

import os
import signal
import subprocess
import sys

import pytest

from sortir.api import SortirError, files

OLD = {"entry": "old", "part": "old"}
NEW = {"entry": "new", "part": "new", "added": "new"}
RENAMES = len(OLD) + len(NEW)
WRITERS = [
    lambda path: files.write_file(path, "new"),
    lambda path: files.write_folder(path.parent, {path.name: "new"}),
]


def contents(folder):
    return {path.name: path.is_file() and path.read_text() for path in folder.iterdir()}


@pytest.mark.parametrize("write", WRITERS)
def test_links_and_modes_stay(tmp_path, write):
    (tmp_path / "elsewhere").mkdir()
    (real := tmp_path / "elsewhere/real").write_text("old")
    real.chmod(0o750)
    (link := tmp_path / "link").symlink_to("elsewhere/real")
    write(link)
    assert link.is_symlink()
    assert contents(real.parent) == {"real": "new"}
    assert real.stat().st_mode & 0o777 == 0o750


@pytest.mark.parametrize("write", WRITERS)
def test_a_dangling_link_gets_its_file_with_the_usual_mode(tmp_path, write):
    (tmp_path / "link").symlink_to("real")
    (tmp_path / "usual").touch()
    write(tmp_path / "link")
    assert (tmp_path / "real").read_text() == "new"
    assert (tmp_path / "real").stat().st_mode == (tmp_path / "usual").stat().st_mode


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.parametrize(
    ("target", "cause"),
    [("link", "symbolic links"), (".", "not a regular file"), ("no/such", "No such file")],
)
def test_a_link_that_leads_to_no_file_is_refused(tmp_path, write, target, cause):
    (tmp_path / "link").symlink_to(target)
    with pytest.raises(SortirError, match=f"link: error: cannot write here: .*{cause}"):
        write(tmp_path / "link")
    assert (tmp_path / "link").is_symlink()


def test_two_names_for_one_file_are_refused(tmp_path):
    (tmp_path / "entry").write_text("old")
    (tmp_path / "part").symlink_to("entry")
    with pytest.raises(SortirError, match="which is written too"):
        files.write_folder(tmp_path, NEW)
    assert contents(tmp_path) == OLD


def interrupt(monkeypatch, step, action):
    """Calls `action` after rename number `step`."""
    replace, steps = os.replace, iter(range(RENAMES))

    def interrupted(*paths):
        replace(*paths)
        if next(steps) == step:
            action()

    monkeypatch.setattr(os, "replace", interrupted)


@pytest.mark.parametrize("step", range(RENAMES))
@pytest.mark.parametrize("error", [KeyboardInterrupt, OSError(28, "No space left on device")])
def test_an_interrupted_folder_is_put_back(tmp_path, monkeypatch, step, error):
    def fail():
        seen.update({name: text for name, text in contents(tmp_path).items() if text})
        raise error

    seen = {}
    files.write_folder(tmp_path, OLD)
    interrupt(monkeypatch, step, fail)
    with pytest.raises((KeyboardInterrupt, SortirError)):
        files.write_folder(tmp_path, NEW)
    assert contents(tmp_path) == OLD
    # What a process killed at that moment would have left.
    assert len(set(seen.values())) <= 1
    assert "entry" not in seen or seen == NEW


def test_a_request_to_stop_waits_for_the_last_file(tmp_path):
    files.write_folder(tmp_path, OLD)
    script = f"""if True:
        import os, pathlib, signal, sys
        from sortir.api import files
        replace = os.replace
        os.replace = lambda *paths: (replace(*paths), signal.raise_signal(signal.SIGTERM))
        files.write_folder(pathlib.Path(sys.argv[1]), {NEW})"""
    stopped = subprocess.run([sys.executable, "-c", script, tmp_path], check=False)
    assert stopped.returncode == -signal.SIGTERM
    assert contents(tmp_path) == NEW
