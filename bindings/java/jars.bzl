"""The jars that users install."""

load("@rules_cc//cc:defs.bzl", "cc_binary")
load("@toolchain//:paths.bzl", "TOOLS")
load("//release:defs.bzl", "package_files")
load("//release:version.bzl", "VERSION")

def jar_with_library(name, artifact, description, classes, deps, **kwargs):
    """Builds `<artifact>-<version>.jar` and its POM.

    Its one native library holds the engine too. The dynamic linker would give every class loader the
    first `librondel.so` that any of them loaded, whatever its version or edition.

    Args:
      name: The target's name.
      artifact: The name that Maven knows it by.
      description: For the POM.
      classes: A java_library.
      deps: The JNI wrapper, and the C API's code.
      **kwargs: Common attributes, such as `visibility`.
    """
    library = artifact + "/librondel_jni.so"
    cc_binary(
        name = library,
        additional_linker_inputs = ["exports.lds"],
        linkopts = [
            "-Wl,--version-script=$(location exports.lds)",
            "-Wl,-z,defs",
            # Java unloads a library with its class loader, while the pool's threads may be in it.
            "-Wl,-z,nodelete",
        ],
        linkshared = True,
        deps = deps,
    )
    package_files(
        name = name,
        args = ["--artifact=" + artifact, "--description=" + description],
        options = {
            "classes": [classes],
            "library": [library],
            "template": ["//release:templates/pom.xml"],
        },
        outs = {kind: "%s-%s.%s" % (artifact, VERSION, kind) for kind in ["jar", "pom"]},
        tool = "//release:build_jar",
        **kwargs
    )

_DOCUMENT = """
set -euo pipefail
execroot=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/sources/rondel"
for file; do
  case $file in
    *.srcjar) (cd "$work/sources/rondel" && {bin}/jar --extract --file="$execroot/$file") ;;
    *) cp "$file" "$work/sources/rondel" ;;
  esac
done
{bin}/javadoc -J-XX:TieredStopAtLevel=1 --release 17 -encoding UTF-8 -quiet -notimestamp \\
  -Xdoclint:all,-missing -Werror -d "$work/pages" -sourcepath "$work/sources" rondel
{bin}/jar --create --date=2000-01-01T00:00:00Z --file={sources} -C "$work/sources" .
{bin}/jar --create --date=2000-01-01T00:00:00Z --file={javadoc} -C "$work/pages" .
"""

def _documentation_jars(ctx):
    sources = ctx.actions.declare_file("rondel-%s-sources.jar" % VERSION)
    javadoc = ctx.actions.declare_file("rondel-%s-javadoc.jar" % VERSION)
    ctx.actions.run_shell(
        arguments = [f.path for f in ctx.files.srcs],
        command = _DOCUMENT.format(bin = TOOLS + "/bin", javadoc = javadoc.path, sources = sources.path),
        inputs = ctx.files.srcs,
        mnemonic = "Javadoc",
        outputs = [sources, javadoc],
        use_default_shell_env = True,
    )
    return DefaultInfo(files = depset([sources, javadoc]))

documentation_jars = rule(
    doc = "Builds the jars of sources and of Javadoc. A broken link or tag fails the build.",
    implementation = _documentation_jars,
    attrs = {"srcs": attr.label_list(allow_files = [".java", ".srcjar"], mandatory = True)},
)
