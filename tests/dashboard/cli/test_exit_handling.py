"""No input is overwritten, and a terminated command leaves no temporary file."""

import subprocess
import sys

import pytest

from geometry import InputError, load_scene, to_link
from geometry.files.file_io import check_no_overwrite


def test_an_output_path_that_aliases_an_input_is_rejected(tmp_path):
    source = tmp_path / "scene.json"
    source.write_text("{}")
    (tmp_path / "soft").symlink_to(source)
    (tmp_path / "hard").hardlink_to(source)
    (tmp_path / "other").write_text("{}")
    scene = load_scene("rounded")
    inputs = ["point", to_link(scene) * 50, "\0", scene, str(source)]
    check_no_overwrite([tmp_path / "other", tmp_path / "new"], inputs)
    for name in "scene.json", "soft", "hard", "absent/../scene.json":
        with pytest.raises(InputError, match=r"would overwrite the input .*scene\.json"):
            check_no_overwrite([tmp_path / name], inputs)


def start_script(directory, body, redirection=""):
    (directory / "run.py").write_text(
        "import signal, sys, time\nfrom dashboard.cli.exits import handle_exit\n"
        f"with handle_exit():\n{body}"
    )
    return subprocess.Popen(
        f"exec {sys.executable} run.py {redirection}",
        shell=True,
        cwd=directory,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )


@pytest.mark.parametrize(
    ("redirection", "cause"), [(">/dev/full", "No space"), (">&-", "Bad file")]
)
def test_output_that_cannot_be_written_gives_one_message(tmp_path, redirection, cause):
    process = start_script(tmp_path, " print('result')", redirection)
    (message,) = process.communicate()[1].splitlines()
    assert cause in message
    assert process.returncode == 2


def test_a_broken_pipe_exits_without_a_message(tmp_path):
    process = start_script(tmp_path, " while True: print('result')")
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == ("", 1)


def test_sigterm_leaves_the_old_file_and_no_temporary_file(tmp_path):
    (tmp_path / "out").write_text("old")
    body = """
        from geometry.files.file_io import replace_atomically
        class Swallows:
            def __del__(self):
                signal.raise_signal(signal.SIGTERM)
        with replace_atomically("out"):
            Swallows()
            for _ in range(1000):
                time.sleep(0.01)
    """
    process = start_script(tmp_path, body)
    assert (process.communicate()[1], process.returncode) == ("", 143)
    assert {path.name for path in tmp_path.iterdir()} == {"run.py", "out"}
    assert (tmp_path / "out").read_text() == "old"
