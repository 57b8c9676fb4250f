"""Find the browsers and nginx, or unpack them in the checkout: ``python -m tests.programs``.

An executable is used only after it has started successfully.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from playwright.sync_api import Error as PlaywrightError
from playwright.sync_api import sync_playwright

from tests.unpacking import unpack_packages

PROGRAMS = Path(__file__).parents[1] / ".programs"
HEADLESS_SHELL = "chromium-headless-shell"  # Chromium without a GUI, which runs tests much faster
CHROMIUM_NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome")
OFFLINE_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
START_TIMEOUT_SECONDS = 120


class StartError(RuntimeError):
    """An executable did not start."""


class NoExecutableError(RuntimeError):
    """No candidate for a program started."""


class ConfigurationError(RuntimeError):
    """An environment variable names an executable that did not start."""


def start_first_candidate(name, candidates, start, variable=None):
    """Return `start(path)` for the first existing path that does not raise `StartError`.

    If the environment variable `variable` is set, its value is the only candidate.
    """
    if variable and (path := os.environ.get(variable)):
        try:
            return start(path)
        except StartError as error:
            message = f"{variable}={path} did not start. Correct or unset {variable}.\n{error}"
            raise ConfigurationError(message) from None
    failures = []
    for path in dict.fromkeys(str(path) for path in candidates if path and Path(path).exists()):
        try:
            return start(path)
        except StartError as error:
            failures.append(f"{path} did not start: {error}")
            print(f"Skipping {path}, which did not start.", file=sys.stderr)
    advice = "Run `make test`" + (f", or set {variable} to its path." if variable else ".")
    raise NoExecutableError("\n".join([f"No working {name} was found. {advice}", *failures]))


def run_start_check(command, **options):
    """Run `command`, and raise `StartError` with its output unless it exits with status 0."""
    try:
        result = subprocess.run(
            command, capture_output=True, text=True, timeout=START_TIMEOUT_SECONDS, **options
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise StartError(str(error)) from error
    if result.returncode:
        raise StartError(f"exit status {result.returncode}\n{result.stderr}".strip())


def start_chromium(playwright, path, flags=()):
    """Return the browser at `path`, once it has opened a page."""
    browser = None
    try:
        browser = playwright.chromium.launch(
            executable_path=path,
            args=[*OFFLINE_FLAGS, *flags],
            timeout=1000 * START_TIMEOUT_SECONDS,
        )
        browser.new_page().close()
    except PlaywrightError as error:
        if browser:
            browser.close()
        raise StartError(error.message) from error
    return browser


def check_firefox(path):
    """Return `path`, once the Firefox there has rendered a blank page."""
    with tempfile.TemporaryDirectory() as profile:
        Path(profile, "user.js").write_text('user_pref("network.dns.disabled", true);\n')
        screenshot = Path(profile, "blank.png")
        flags = ["--headless", "--no-remote", "--profile", profile, "--screenshot", screenshot]
        run_start_check([path, *flags, "about:blank"], env=os.environ | {"HOME": profile})
        if not screenshot.exists():
            raise StartError("exit status 0, but --screenshot wrote no file")
    return path


def check_nginx(path):
    """Return `path`, once the nginx there has accepted a minimal configuration."""
    with tempfile.TemporaryDirectory() as directory:
        configuration = Path(directory, "nginx.conf")
        configuration.write_text(f"pid {directory}/pid; events {{}}")
        run_start_check([path, "-e", "stderr", "-t", "-c", configuration])
    return path


def list_shell_candidates():
    return [shutil.which(HEADLESS_SHELL), PROGRAMS / HEADLESS_SHELL / "run"]


def launch_chromium(playwright, *flags):
    """Launch the first Chromium that starts, with extra command-line `flags`."""
    candidates = [
        *list_shell_candidates(),
        *map(shutil.which, CHROMIUM_NAMES),
        playwright.chromium.executable_path,
    ]
    start = partial(start_chromium, playwright, flags=flags)
    return start_first_candidate("Chromium", candidates, start, "CHROMIUM")


def launch_shell(playwright):
    start = partial(start_chromium, playwright)
    return start_first_candidate(HEADLESS_SHELL, list_shell_candidates(), start, "CHROMIUM")


def find_firefox():
    candidates = [
        PROGRAMS / "firefox-esr/run",
        *map(shutil.which, ("firefox-esr", "firefox")),
        "/Applications/Firefox.app/Contents/MacOS/firefox",
    ]
    return start_first_candidate("Firefox", candidates, check_firefox, "FIREFOX")


def find_nginx():
    candidates = [shutil.which("nginx"), "/usr/sbin/nginx", PROGRAMS / "nginx/run"]
    return start_first_candidate("nginx", candidates, check_nginx)


def is_available(check):
    """Tell whether `check()` finds an executable. A `ConfigurationError` propagates."""
    try:
        check()
    except NoExecutableError:
        return False
    return True


def ensure_chromium(playwright):
    """Prefer the headless shell, then an installed browser, then Playwright's download."""
    if is_available(lambda: launch_shell(playwright).close()):
        return
    # chromium-common holds icudtl.dat and the V8 snapshot, which must lie beside the executable.
    unpack_packages(
        [HEADLESS_SHELL, "chromium-common"],
        PROGRAMS / HEADLESS_SHELL,
        f"usr/lib/chromium/{HEADLESS_SHELL}",
    )
    if not is_available(lambda: launch_chromium(playwright).close()):
        subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"], check=True)
        launch_chromium(playwright).close()


def ensure_program(find, packages, executable):
    """Unpack `packages` unless `find()` succeeds. Only warn on failure: few tests need it."""
    if is_available(find):
        return
    unpack_packages(packages, PROGRAMS / Path(executable).name, executable)
    try:
        find()
    except NoExecutableError as error:
        print(f"{error}\nThe tests that need it will fail.", file=sys.stderr)


def main():
    try:
        with sync_playwright() as playwright:
            ensure_chromium(playwright)
        ensure_program(find_firefox, ["firefox-esr"], "usr/lib/firefox-esr/firefox-esr")
        ensure_program(find_nginx, ["nginx-light", "nginx"], "usr/sbin/nginx")
    except (ConfigurationError, NoExecutableError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
