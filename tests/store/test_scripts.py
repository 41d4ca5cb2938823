"""The Lua scripts, checked as the store's modules load them."""

import importlib
import pkgutil
import re
from pathlib import Path

import pytest

from sammi_services import store as store_package
from sammi_services.store.scripts import load_script

pytestmark = pytest.mark.anyio


def list_loaded_scripts():
    submodules = pkgutil.walk_packages(store_package.__path__, f"{store_package.__name__}.")
    modules = [importlib.import_module(submodule.name) for submodule in submodules]
    return [source for module in modules for name, source in vars(module).items() if name.endswith("_SCRIPT")]


async def test_every_lua_file_is_loaded_and_compiles(store):
    paths = [path for path in Path(store_package.__file__).parent.glob("lua/*/*.lua") if path.parent.name != "include"]
    sources = list_loaded_scripts()
    assert len(sources) == len(paths)
    await store.durable.run([("SCRIPT", "LOAD", source) for source in sources])


def test_every_constant_in_a_script_is_declared():
    for source in list_loaded_scripts():
        code = re.sub(r"""'[^'\n]*'|"[^"\n]*\"""", "", source)
        declared_names = re.findall(r"\w+", " ".join(re.findall(r"^local ([\w, ]+) =", code, re.MULTILINE)))
        assert set(re.findall(r"\b[A-Z][A-Z_]+\b", code)) <= {"KEYS", "ARGV", *declared_names}


async def test_constants_keep_their_values_in_lua(store):
    source = load_script("include/clock", COUNT=3, TEXT='a "b"\\', MEMBERS={"x.y"})
    reply = await store.durable.call_script(f"{source}\nreturn {{COUNT, TEXT, MEMBERS['x.y']}}", ["key"])
    assert reply == [3, b'a "b"\\', 1]
