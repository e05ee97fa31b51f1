import importlib.util
import sys
import time

import numba
import pytest

from backgraft.runtime import clock, jit


@pytest.fixture
def load_kernel(tmp_path, monkeypatch):
    """Imports a kernel anew, as another process would. It reports whether the first call had to compile."""
    path = tmp_path / "doubling.py"
    path.write_text("from backgraft.runtime.jit import kernel\n@kernel\ndef double(x):\n    return 2 * x\n")
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))

    def load():
        spec = importlib.util.spec_from_file_location("doubling", path)
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "doubling", module)
        spec.loader.exec_module(module)
        notices = []
        with clock.on_compilation(lambda: notices.append("compiled")):
            assert module.double(21) == 42
        return notices or ["loaded"]

    return load


def test_a_kernel_is_compiled_once(load_kernel):
    assert load_kernel() + load_kernel() == ["compiled", "loaded"]


def test_an_unwritable_cache_costs_only_the_compilation(load_kernel, tmp_path):
    (tmp_path / "cache").write_text("a file, so that not even root can make a folder here")
    assert load_kernel() + load_kernel() == ["compiled", "compiled"]


def test_the_clock_stands_still_while_numba_compiles(load_kernel):
    readings = []
    with clock.on_compilation(lambda: readings.extend([clock.now(), time.sleep(0.02), clock.now()])):
        load_kernel()
    assert readings[0] == readings[2]
    assert not clock.compiling()
    before = clock.now()
    time.sleep(0.02)
    assert clock.now() > before + 0.01


def test_the_cache_key_follows_imports_and_bounds_checks(monkeypatch):
    sources = {
        "backgraft.top": "from backgraft.middle import step\n",
        "backgraft.middle": "from backgraft.parts import (\n    first,\n    second,\n)\n",
        "backgraft.parts.second": "from backgraft.top import cycle\n",
        "backgraft.unrelated": "",
    }
    monkeypatch.setattr(jit, "_read", lambda module: sources.get(module, ""))
    keys = [jit._fingerprint.__wrapped__("backgraft.top")]
    for module in reversed(sources):
        sources[module] += "# an edit\n"
        keys.append(jit._fingerprint.__wrapped__("backgraft.top"))
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", not numba.config.BOUNDSCHECK)
    keys.append(jit._fingerprint.__wrapped__("backgraft.top"))
    assert keys[0] == keys[1]
    assert len(set(keys[1:])) == 5


def test_the_cache_key_is_read_from_the_real_sources():
    assert "def now(" in jit._read("backgraft.runtime.clock")
