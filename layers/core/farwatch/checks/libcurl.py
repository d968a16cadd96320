"""curl_cffi's bindings to libcurl, and its names for libcurl's constants.

They are loaded without their package, whose import also loads a whole HTTP client that we do not use.
That would add about a tenth to every cold start of a probe.
"""

from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import TYPE_CHECKING, Any

__all__ = ["LIBRARY_PATH", "CurlECode", "CurlInfo", "CurlMOpt", "CurlOpt", "CurlSslVersion", "ffi", "lib"]


def _load(name: str) -> Any:
    package = find_spec("curl_cffi")
    spec = package and PathFinder.find_spec(f"curl_cffi.{name}", package.submodule_search_locations)
    if not (spec and spec.loader):
        raise ModuleNotFoundError(f"No module named 'curl_cffi.{name}'")
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


_bindings = _load("_wrapper")
ffi, lib, LIBRARY_PATH = _bindings.ffi, _bindings.lib, _bindings.__file__

if TYPE_CHECKING:
    from curl_cffi.const import CurlECode, CurlInfo, CurlMOpt, CurlOpt, CurlSslVersion
else:
    _names = _load("const")
    CurlECode, CurlInfo, CurlOpt = _names.CurlECode, _names.CurlInfo, _names.CurlOpt
    CurlMOpt, CurlSslVersion = _names.CurlMOpt, _names.CurlSslVersion
