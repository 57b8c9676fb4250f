"""Kernel compilation and its disk cache. Run before raising Numba's version bound."""

import ast
import errno
import importlib.util
import inspect
import shutil
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.core import event

from geometry.base import compiled
from geometry.base.budget import get_remaining_seconds, limit_resources
from tests.geometry.base.fake_clock import install_fake_clock

PACKAGE_DIRECTORY = Path(compiled.__file__).parents[1]
KERNEL_DECORATORS = "compile_kernel", "register_", "overload_"  # name prefixes


def test_kernel_cannot_allocate_arrays():
    def allocate_array(size):
        return np.zeros(size).sum()

    assert numba.njit(allocate_array)(3) == 0
    with pytest.raises(numba.TypingError):
        compiled.compile_kernel(allocate_array)(3)


def test_closures_do_not_share_cached_code():
    def create_kernel(factor):
        return compiled.compile_kernel(lambda x: factor * x)

    assert (create_kernel(2)(5), create_kernel(3)(5)) == (10, 15)


def import_file(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture
def package_copy(tmp_path):
    """Return a directory with copies of the kernel sources, and a kernel in scaling.py."""
    for source in compiled.list_kernel_sources():
        copy = tmp_path / source.relative_to(PACKAGE_DIRECTORY)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, copy)
    (tmp_path / "scaling.py").write_text("def scale(x):\n    return FACTOR * x\n")
    return tmp_path


@pytest.fixture
def load_kernel(package_copy, monkeypatch):
    """Return a function that imports the kernel as a new process would.

    Its `factor` is in no source file, so a kernel loaded from the cache keeps the old factor.
    """
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(package_copy / "cache"))

    def import_kernel(factor):
        module = import_file(package_copy / "scaling.py")
        module.FACTOR = factor
        monkeypatch.setitem(sys.modules, "scaling", module)
        return import_file(package_copy / "base/compiled.py").compile_kernel(module.scale)

    return import_kernel


@pytest.mark.parametrize("file_name", ["scaling.py", "base/elementary.py"])
def test_cached_code_is_reused_until_a_source_changes(load_kernel, package_copy, file_name):
    source = package_copy / file_name
    assert load_kernel(factor=2)(5) == 10
    source.touch()
    assert load_kernel(factor=3)(5) == 10
    source.write_text(source.read_text() + "# changed\n")
    assert load_kernel(factor=3)(5) == 15


def test_another_numba_version_recompiles(load_kernel, monkeypatch):
    assert load_kernel(factor=2)(5) == 10
    monkeypatch.setattr(numba, "__version__", "1000.0.0")
    assert load_kernel(factor=3)(5) == 15


def test_each_signature_is_cached_separately(load_kernel):
    assert [*map(load_kernel(factor=2), (5, 0.25))] == [10, 0.5]
    assert [*map(load_kernel(factor=3), (0.25, 5, 1j))] == [0.5, 10, 3j]


def test_a_moved_kernel_source_fails_the_import(package_copy):
    (package_copy / "base/elementary.py").unlink()
    with pytest.raises(FileNotFoundError, match=r"base/elementary\.py"):
        import_file(package_copy / "base/compiled.py")


def find_imports_used_by_kernels(path):
    """Yield (module name, name) for the package's names that kernels in `path` may compile in."""
    tree = ast.parse(path.read_text())
    statements = [
        statement
        for node in tree.body
        if isinstance(node, ast.FunctionDef)
        and any(ast.unparse(root).startswith(KERNEL_DECORATORS) for root in node.decorator_list)
        for statement in node.body
    ]
    used_names = {
        node.id for root in statements for node in ast.walk(root) if isinstance(node, ast.Name)
    }
    # A module-level constant or registration also brings in the names that it uses.
    for root in reversed(tree.body):
        if isinstance(root, ast.Assign | ast.AnnAssign | ast.Expr):
            names = {node.id for node in ast.walk(root.value) if isinstance(node, ast.Name)}
            targets = {
                node.id
                for node in ast.walk(root)
                if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
            }
            if targets & used_names or ast.unparse(root.value).startswith(KERNEL_DECORATORS):
                used_names |= names
    for node in tree.body:
        if isinstance(node, ast.ImportFrom) and node.module.startswith("geometry"):
            for alias in node.names:
                if (alias.asname or alias.name) in used_names:
                    yield node.module, alias.name


def test_every_file_compiled_into_another_files_kernel_is_a_kernel_source():
    sources, dependencies = compiled.list_kernel_sources(), set()
    for path in PACKAGE_DIRECTORY.rglob("*.py"):
        if "geometry.base.compiled import" in path.read_text():
            for module_name, name in find_imports_used_by_kernels(path):
                module = importlib.import_module(module_name)
                value = getattr(module, name)
                dependencies.add(Path((value if inspect.ismodule(value) else module).__file__))
    assert PACKAGE_DIRECTORY / "shapes/pieces.py" in dependencies
    assert dependencies - {*sources} == set()


def flip_middle_byte(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 0xFF]) + content[middle + 1 :]


@pytest.mark.parametrize(
    "corrupt",
    [lambda _: b"", lambda content: content[: len(content) // 2], flip_middle_byte],
    ids=["empty", "truncated", "flipped"],
)
def test_corrupt_cache_file_causes_one_recompile(load_kernel, tmp_path, corrupt):
    assert load_kernel(factor=2)(5) == 10
    (file,) = tmp_path.rglob("*.nbc")
    file.write_bytes(corrupt(file.read_bytes()))
    assert load_kernel(factor=3)(5) == 15
    assert load_kernel(factor=4)(5) == 15  # and the cache works again


def raise_disk_full(*_, **__):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize("target", ["pathlib.Path.write_bytes", "os.makedirs"])
def test_unwritable_cache_causes_one_recompile(load_kernel, tmp_path, monkeypatch, target):
    with monkeypatch.context() as patch:
        patch.setattr(target, raise_disk_full)
        assert load_kernel(factor=2)(5) == 10
    assert not list(tmp_path.rglob("*.nbc"))
    assert load_kernel(factor=3)(5) == load_kernel(factor=4)(5) == 15


def test_compile_time_counts_against_neither_clock(load_kernel, monkeypatch):
    clock, kernel = install_fake_clock(monkeypatch), load_kernel(factor=2)

    class SlowCompilation(event.Listener):
        def on_start(self, _):
            clock.cpu_seconds += 64
            clock.wall_seconds += 512

        on_end = on_start

    with limit_resources(1, wall_seconds=2):
        with event.install_listener("numba:compile", SlowCompilation()):
            assert kernel(5) == 10
        clock.wall_seconds += 1
        assert get_remaining_seconds() == pytest.approx(0.5)
