"""Runs Python programs that need packages which the toolchain lacks."""

load("//third_party/rules:common.bzl", "collect_runfiles", "write_launcher")
load("//third_party/rules:python.bzl", "PythonInfo")

def _py_environment_binary(ctx):
    roots = [root for dep in ctx.attr.deps for root in dep[PythonInfo].roots.to_list()]
    command = 'PYTHONPATH="{path}" exec "$root/{python}" {environment} -BPs -m {module}'.format(
        environment = ctx.attr.environment,
        module = ctx.attr.module,
        path = ":".join(["$root/" + root for root in roots] + ["$root"]),
        python = ctx.file._python.short_path,
    )
    return DefaultInfo(
        executable = write_launcher(ctx, command),
        runfiles = collect_runfiles(ctx, [ctx.file._python], ctx.attr.deps),
    )

py_environment_binary = rule(
    doc = "Runs a module in a pinned environment. Running installs it, and building does not.",
    implementation = _py_environment_binary,
    attrs = {
        "data": attr.label_list(allow_files = True),
        "deps": attr.label_list(doc = "Libraries, one of which has the module.", providers = [PythonInfo]),
        "environment": attr.string(doc = "A .yml file of this folder, by its stem.", mandatory = True),
        "module": attr.string(mandatory = True),
        "_python": attr.label(allow_single_file = True, default = ":python.sh"),
    },
    executable = True,
)
