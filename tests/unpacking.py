"""Unpack Debian packages into a directory. Installing them would need root and start services."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

# With private lists and cache, and no hooks, apt needs no root and leaves the system unchanged.
APT_SETTINGS = """
Dir::State::Lists "{directory}/lists";
Dir::Cache "{directory}";
Dir::Cache::Archives "{directory}/archives";
Debug::NoLocking "true";
APT::Install-Recommends "false";
#clear APT::Update;
"""

FONT_SETTINGS = (
    '<fontconfig><include ignore_missing="yes">/etc/fonts/fonts.conf</include>'
    '<include ignore_missing="yes" prefix="relative">etc/fonts/conf.d</include>'
    '<dir>/usr/share/fonts</dir><dir prefix="relative">usr/share/fonts</dir>'
    '<cachedir prefix="relative">font-cache</cachedir></fontconfig>'
)


def download_packages(packages, directory):
    """Return the archives of `packages`, installed or not, and of their missing dependencies.

    Return an empty list if any download fails.
    """
    directory.chmod(0o755)  # apt downloads as an unprivileged user
    for name in "lists", "archives":
        (directory / name / "partial").mkdir(parents=True)
    (directory / "apt.conf").write_text(APT_SETTINGS.format(directory=directory))
    apt = ["apt-get", "-qq", "-c", directory / "apt.conf"]
    subprocess.run([*apt, "update"], check=False)  # an unrelated source may be unreachable
    command = [*apt, "install", "--download-only", "--reinstall", *packages]
    if subprocess.run(command, check=False).returncode:
        return []
    return sorted(directory.glob("archives/*.deb"))


def write_launcher(root, executable):
    """Write `root/run`, which starts `root/executable` with the unpacked libraries and fonts."""
    (root / "fonts.conf").write_text(FONT_SETTINGS)
    libraries = {str(path.parent) for path in root.glob("**/lib/**/lib*.so*")}
    variables = {
        "LD_LIBRARY_PATH": os.pathsep.join(sorted(libraries)),
        "FONTCONFIG_FILE": root / "fonts.conf",
    }
    command = ["env", *(f"{name}={value}" for name, value in variables.items()), root / executable]
    (root / "run").write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    (root / "run").chmod(0o755)


def unpack_packages(packages, root, executable):
    """Replace `root` with the files of `packages`. Do nothing if apt cannot download them.

    `packages` must name every package whose files `executable` loads from its own directory,
    since apt skips a dependency that is installed. The launcher is written last, so a directory
    left by an interrupted run has none.
    """
    if not shutil.which("apt-get"):
        return
    print(f"Unpacking {', '.join(packages)} into {root}", file=sys.stderr)
    with tempfile.TemporaryDirectory() as directory:
        if not (archives := download_packages(packages, Path(directory))):
            return
        (root / "run").unlink(missing_ok=True)
        if root.exists():
            shutil.rmtree(root)
        root.mkdir(parents=True)
        for archive in archives:
            subprocess.run(["dpkg-deb", "--extract", archive, root], check=True)
    write_launcher(root, executable)
