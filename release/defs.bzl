"""Runs the builder of a package."""

load("@toolchain//:paths.bzl", "GCC")
load("//third_party/rules:python.bzl", "generated_files")
load(":version.bzl", "VERSION")

def package_files(name, tool, outs, options, args = [], **kwargs):
    """Runs `tool` with the version, the licences, `strip`, and an option for each of `options`.

    Args:
      name: The target's name.
      tool: A py_binary that starts from `options_parser` of packing.py.
      outs: The file that it writes for each option, by the option's name.
      options: The targets whose files it reads for each option, by the option's name.
      args: More arguments.
      **kwargs: Common attributes, such as `visibility`.
    """
    inputs = dict(options)
    inputs["licenses"] = ["//:LICENSE", "//third_party:licenses"]
    words = ["--version=" + VERSION, "--strip=%sstrip" % GCC.removesuffix("gcc")] + args
    words += ["--%s=$(location %s)" % pair for pair in outs.items()]
    for option, targets in inputs.items():
        words += ["--" + option] + ["$(locations %s)" % target for target in targets]
    generated_files(
        name = name,
        srcs = [target for targets in inputs.values() for target in targets],
        outs = outs.values(),
        args = words,
        tool = tool,
        **kwargs
    )
