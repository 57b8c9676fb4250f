"""The selection and unpacking of the tests' external programs, with stub executables."""

import os
import shutil
from types import SimpleNamespace

import pytest
from playwright.sync_api import Error as PlaywrightError

from tests import programs
from tests.programs import ConfigurationError, NoExecutableError
from tests.unpacking import unpack_packages

FAILING_SCRIPT = "echo missing icudtl.dat >&2; exit 5"
FIREFOX_SCRIPT = 'while [ "$1" != --screenshot ]; do shift; done; : > "$2"'

# Like apt, this omits the installed chromium-common unless it is named with --reinstall.
APT_GET_SCRIPT = """
archives="${3%/*}/archives"
case "$*" in *install*) : > "$archives/shell.deb";; esac
case "$*" in *--reinstall*chromium-common*) : > "$archives/common.deb";; esac
"""
DPKG_DEB_SCRIPT = """
directory="$3/usr/lib/chromium"
mkdir -p "$directory"
case "$2" in
  *common.deb) : > "$directory/icudtl.dat";;
  *) printf '#!/bin/sh\\ntest -e "${0%%/*}/icudtl.dat"' > "$directory/chromium-headless-shell"
     chmod +x "$directory/chromium-headless-shell";;
esac
"""


class StubBrowser:
    """A stub of Playwright's browser, which launches if its executable exits with status 0."""

    def __init__(self, executable_path, **_):
        try:
            programs.run_start_check([executable_path])
        except programs.StartError as error:
            raise PlaywrightError(str(error)) from error
        self.path = executable_path

    def new_page(self):
        return self

    def close(self):
        pass


PLAYWRIGHT = SimpleNamespace(chromium=SimpleNamespace(launch=StubBrowser, executable_path=None))


def write_stub(path, script=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return str(path)


@pytest.fixture(autouse=True)
def bin_directory(tmp_path, monkeypatch):
    """Return the only directory on PATH. `programs.PROGRAMS` is empty too."""
    directory = tmp_path / "bin"
    directory.mkdir()
    for name in "env", "mkdir", "chmod":
        (directory / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(directory))
    monkeypatch.delenv("CHROMIUM", raising=False)
    monkeypatch.delenv("FIREFOX", raising=False)
    monkeypatch.setattr(programs, "PROGRAMS", tmp_path / "programs")
    return directory


@pytest.fixture
def shell_directory():
    return programs.PROGRAMS / programs.HEADLESS_SHELL


def test_a_shell_that_does_not_start_falls_back_to_chromium(bin_directory, shell_directory):
    chromium = write_stub(bin_directory / "chromium")
    shell = write_stub(shell_directory / "run")
    assert programs.launch_chromium(PLAYWRIGHT).path == shell
    write_stub(shell_directory / "run", FAILING_SCRIPT)
    assert programs.launch_chromium(PLAYWRIGHT).path == chromium


@pytest.mark.parametrize("script", [FAILING_SCRIPT, "exit 0"], ids=["crash", "no screenshot"])
def test_a_firefox_that_does_not_render_is_skipped(bin_directory, script):
    write_stub(programs.PROGRAMS / "firefox-esr/run", script)
    expected = write_stub(bin_directory / "firefox", FIREFOX_SCRIPT)
    assert programs.find_firefox() == expected


def test_an_nginx_that_does_not_start_is_skipped(bin_directory):
    write_stub(bin_directory / "nginx", FAILING_SCRIPT)
    unpacked = write_stub(programs.PROGRAMS / "nginx/run")
    assert programs.find_nginx() in (unpacked, "/usr/sbin/nginx")


def test_the_error_reports_each_failed_candidate(bin_directory, shell_directory):
    shell = write_stub(shell_directory / "run", FAILING_SCRIPT)
    chromium = write_stub(bin_directory / "chromium", "exit 7")
    with pytest.raises(NoExecutableError) as raised:
        programs.launch_chromium(PLAYWRIGHT)
    assert f"{shell} did not start: exit status 5\nmissing icudtl.dat" in str(raised.value)
    assert f"{chromium} did not start: exit status 7" in str(raised.value)


@pytest.mark.parametrize("exists", [True, False])
def test_an_explicit_path_has_no_fallback(bin_directory, tmp_path, monkeypatch, exists):
    write_stub(bin_directory / "chromium")
    write_stub(bin_directory / "firefox", FIREFOX_SCRIPT)
    path = write_stub(tmp_path / "browser", FAILING_SCRIPT) if exists else str(tmp_path / "absent")
    monkeypatch.setenv("CHROMIUM", path)
    monkeypatch.setenv("FIREFOX", path)
    for function in programs.launch_chromium, programs.ensure_chromium:
        with pytest.raises(ConfigurationError, match=r"CHROMIUM=.* did not start"):
            function(PLAYWRIGHT)
    with pytest.raises(ConfigurationError, match=r"FIREFOX=.* did not start"):
        programs.ensure_program(programs.find_firefox, ["firefox-esr"], "firefox-esr")


def test_an_explicit_path_takes_precedence(tmp_path, shell_directory, monkeypatch):
    write_stub(shell_directory / "run")
    monkeypatch.setenv("CHROMIUM", write_stub(tmp_path / "browser"))
    assert programs.launch_chromium(PLAYWRIGHT).path == os.environ["CHROMIUM"]


@pytest.mark.parametrize("leftover", ["run", "usr/partial"])
def test_an_incomplete_shell_is_unpacked_again(bin_directory, shell_directory, leftover):
    write_stub(bin_directory / "apt-get", APT_GET_SCRIPT)
    write_stub(bin_directory / "dpkg-deb", DPKG_DEB_SCRIPT)
    write_stub(bin_directory / "chromium")
    write_stub(shell_directory / leftover, FAILING_SCRIPT)
    programs.ensure_chromium(PLAYWRIGHT)
    assert programs.launch_chromium(PLAYWRIGHT).path == str(shell_directory / "run")
    assert not (shell_directory / "usr/partial").exists()


def test_a_partial_download_is_not_unpacked(bin_directory, shell_directory):
    write_stub(bin_directory / "apt-get", f"{APT_GET_SCRIPT}\nexit 100")
    write_stub(bin_directory / "dpkg-deb", DPKG_DEB_SCRIPT)
    unpack_packages([programs.HEADLESS_SHELL], shell_directory, "shell")
    assert not shell_directory.exists()
