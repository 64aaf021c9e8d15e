"""Tests that use a GPU where there is none."""

load("//third_party/rules:python.bzl", "py_test")

_DRIVER = "//testsuite/gpu/driver:libcuda.so.1"

def emulated_test(name, program, arguments = [], environment = {}, data = [], assembles = True):
    """Runs a program on the stand-in driver, whose kernels run on the emulator.

    Args:
      name: The test's name.
      program: It passes by exiting with 0.
      arguments: For the program.
      environment: Variables for the program, unless the caller has set them.
      data: What the arguments name.
      assembles: Whether ptxas must then accept every kernel that the program compiled.
    """
    flags = ["--driver=$(rootpath %s)" % _DRIVER] + (["--assemble"] if assembles else [])
    flags += ["--default=%s=%s" % variable for variable in environment.items()]
    py_test(
        name = name,
        size = "large",
        args = flags + ["$(rootpath %s)" % program] + arguments,
        data = [_DRIVER, program] + data,
        main = "//testsuite/gpu:emulate.py",
        deps = ["//testsuite/gpu:emulate"],
    )

def emulated_suite_test(language, patterns = [], name = None, device = "cuda"):
    """Runs the shared suite on a GPU.

    Args:
      language: That of the adapter, and by default the test's name.
      patterns: The cases to run. With none, all run and their kernels are assembled.
      name: The test's name.
      device: Which of the stand-in's two GPUs.
    """
    adapter = "//testsuite/adapters/%s:adapter" % language
    abilities = "//testsuite:%s.abilities" % language
    emulated_test(
        name = name or language,
        program = ":runner",
        arguments = [
            "--adapter=$(rootpath %s)" % adapter,
            "@$(rootpath %s)" % abilities,
            "--device=" + device,
        ] + patterns,
        data = [abilities, adapter, "//testsuite:cases"],
        assembles = not patterns,
    )
