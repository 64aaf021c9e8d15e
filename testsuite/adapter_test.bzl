"""Runs the shared suite from one language."""

load("//third_party/rules:python.bzl", "py_test")

_RUNTIME_ONLY = "//c_api:runtime_only/librondel.so"

def adapter_test(name, adapter, abilities = [], patterns = []):
    """Declares a test that runs every case through an adapter, and `<name>.abilities` with its flags.

    Args:
      name: The language.
      adapter: A program that speaks PROTOCOL.md.
      abilities: The optional parts of the protocol that it has.
      patterns: The cases to run, if not all.
    """
    flags = ["--ability=" + ability for ability in abilities]
    py_test(
        name = name,
        size = "large",
        args = ["--adapter=$(rootpath %s)" % adapter, "--runtime-only=$(rootpath %s)" % _RUNTIME_ONLY] + flags + patterns,
        data = [adapter, _RUNTIME_ONLY, "//testsuite:cases"],
        main = "//testsuite/runner:main.py",
        deps = ["//testsuite/runner"],
    )
    native.genrule(
        name = name + "_abilities",
        outs = [name + ".abilities"],
        cmd = "printf '%%s\\n' %s >$@" % " ".join(flags),
        visibility = ["//testsuite/gpu:__pkg__"],
    )
