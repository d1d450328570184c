"""What the packages of all targets share: names, readable source, and the files around it."""

import re

import pytest

from sortir import api
from sortir.tools import cli
from support import program

TARGETS = ["wormhole", "trn2", "a5"]
SHARED = re.compile(r"check\.py|README\.md")


@pytest.fixture(scope="module", params=TARGETS)
def kernel(request):
    return api.compile(program("topk", (2, 64), k=4, nnan=True), request.param)


def texts(paths):
    return {path.name: path.read_text() for path in paths}


def test_the_name_reaches_the_function_and_every_file(kernel, tmp_path):
    files = texts(kernel.emit(tmp_path, "Top_4"))
    own = [name for name in files if not SHARED.fullmatch(name)]
    assert all(name.startswith("Top_4") for name in own)
    assert re.search(r"^(def |void launch_)Top_4\(", files[own[0]], re.MULTILINE)
    assert "Top_4(" in files["README.md"]
    assert not any(re.search(r"(def |launch_)main\b", files[name]) for name in own)


def test_the_default_files_are_those_of_the_first_release(kernel, tmp_path):
    first = {"wormhole": "program.py", "trn2": "kernel.py", "a5": "kernel.h"}[kernel.target]
    files = texts(kernel.emit(tmp_path))
    assert re.search(r"^(def |void launch_)main\(", files[first], re.MULTILINE)


@pytest.mark.parametrize(
    "name", ["", "8bit", "a-b", "a b", "../a", "a\n", "é", "a" * 65, "class", "lambda", "int", 7]
)
def test_a_name_that_is_no_identifier_is_refused(kernel, tmp_path, name):
    with pytest.raises(api.SortirError, match="is no identifier"):
        kernel.emit(tmp_path / "out", name)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["check", "random", "numpy", "max"])
def test_a_name_that_would_hide_another_is_refused(kernel, tmp_path, name):
    if kernel.target == "a5" and "check" not in name:
        assert f"launch_{name}(" in kernel.emit(tmp_path, name)[0].read_text()
        return
    with pytest.raises(api.SortirError, match="is taken"):
        kernel.emit(tmp_path, name)


def test_the_command_line_takes_the_name(tmp_path, capsys):
    command = f"emit --op argmax --shape 2x9 --target a5 -o {tmp_path} --name".split()
    assert cli.main([*command, "pick"]) == 0
    assert (tmp_path / "pick.cpp").exists()
    assert cli.main([*command, "no good"]) == 2
    assert "'no good' is no identifier" in capsys.readouterr().err


def test_packages_share_a_folder_and_spare_the_users_files(kernel, tmp_path):
    (tmp_path / "README.md").write_text("mine")
    first = texts(kernel.emit(tmp_path, "one"))
    second = texts(kernel.emit(tmp_path, "two"))
    assert {"check.py", "one_README.md"} <= first.keys()
    assert "python two_check.py" in second["two_README.md"]
    assert texts(kernel.emit(tmp_path, "one")) == first
    assert texts(tmp_path.iterdir()) == first | second | {"README.md": "mine"}


def test_each_source_file_tells_the_algorithm(kernel, tmp_path):
    strategy = kernel.plans[0].split(": ")[1].split()[0]
    for name, text in texts(kernel.emit(tmp_path)).items():
        if not SHARED.fullmatch(name):
            assert re.search(rf"^(#|//) {strategy}: \w", text, re.MULTILINE), name


def test_the_readme_has_the_call_the_layouts_the_flags_and_the_gaps(kernel, tmp_path):
    readme = texts(kernel.emit(tmp_path))["README.md"]
    flag = {"wormhole": "ORIGIN_X", "trn2": "--logical-nc-config=2", "a5": "dav-c310-vec"}
    for part in ("main(x", "| result 1 | indices | 2 x 4 i32 |", flag[kernel.target], "silicon"):
        assert part in readme


@pytest.mark.parametrize(
    ("target", "part", "needs"),
    [
        ("wormhole", {"grid": "3x2"}, r"GRID = \(3, 2\)[\s\S]*_GRID_X, _BUFFERS = 3,"),
        ("a2a3", {"cores": 5}, r"SORTIR_LAUNCH\(\s*\w+, [1-5],"),
    ],
)
def test_a_smaller_part_reaches_the_package(tmp_path, target, part, needs):
    files = texts(api.compile(program("argmax", (192, 64)), target, **part).emit(tmp_path))
    ((flag, value),) = part.items()
    assert all(f"{target} --{flag} {value}" in text for text in files.values())
    assert re.search(needs, "".join(files.values()))
