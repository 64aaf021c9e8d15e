"""Runs the shared suite from one language."""

load("//third_party/rules:python.bzl", "py_test")

def adapter_test(name, adapter, abilities = []):
    """Declares a test that runs every case through an adapter.

    Args:
      name: The language.
      adapter: A program that speaks PROTOCOL.md.
      abilities: The optional parts of the protocol that it has.
    """
    py_test(
        name = name,
        size = "large",
        args = ["--adapter=$(rootpath %s)" % adapter] + ["--ability=" + a for a in abilities],
        data = [adapter, "//testsuite:cases"],
        main = "//testsuite/runner:main.py",
        deps = ["//testsuite/runner"],
    )
