"""Builds and runs the README's snippets against the packages, in empty folders, as users would.

Usage: check.py C_COMPILER [CHECK...], with the Python of examples/environments/consumers.yml.
It prints a line "PASSED name" or "FAILED name" for each check. .ci/packages runs it.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
PACKAGES = {"bindings/python": "*.whl", "bindings/java": "rondel-*.*", "c_api": "*.tar.gz"}

POM = """\
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>example</groupId>
  <artifactId>score</artifactId>
  <version>1</version>
  <properties>
    <maven.compiler.release>17</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
  </properties>
  <dependencies>{dependency}</dependencies>
</project>
"""
MAVEN_RUN = "mvn compile org.codehaus.mojo:exec-maven-plugin:3.5.1:java -Dexec.mainClass=Score"


class Failure(Exception):
    pass


def block(language: str, heading: str, page: str = "README.md") -> str:
    """The first block of code in a language after a heading."""
    pattern = rf"^#+ {re.escape(heading)}\n.*?^```{language}\n(.*?)^```"
    found = re.search(pattern, (CHECKOUT / page).read_text("utf-8"), re.M | re.S)
    if not found:
        raise Failure(f"{page} has no block of {language} after the heading {heading}")
    return found[1]


class Project:
    """A user's folder. `$RONDEL` holds the packages and the Go module, and no other source."""

    def __init__(self, root: Path, name: str, environment: dict[str, str]) -> None:
        self.root, self.folder, self.environment = root, root / name, environment
        self.folder.mkdir()
        self.promised: list[str] = []

    def write(self, path: str, text: str) -> None:
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_text(text, "utf-8")

    def write_snippet(self, path: str, text: str) -> None:
        self.write(path, text)
        self.promised = re.findall(r"(?:#|//) Prints (.*)", text)
        if not self.promised:
            raise Failure(f"no comment says what {path} prints")

    def take_saved_program(self) -> None:
        shutil.copy(self.root / "wheel/score.rondel", self.folder)

    def shell(self, *commands: str) -> str:
        script = "\n".join(commands)
        done = subprocess.run(
            ["bash", "-euo", "pipefail", "-c", script],
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise Failure(f"{script}\n{done.stdout}{done.stderr}")
        return done.stdout

    def run_snippet(self, *commands: str) -> None:
        """The commands' output must end with what the snippet's comments promise."""
        lines = self.shell(*commands).splitlines()
        if lines[-len(self.promised) :] != self.promised:
            raise Failure(f"expected {self.promised}, got {lines}")

    def expect_runtime_only(self, program: str, *before: str) -> None:
        linked = self.shell(*before, f"ldd {program}")
        if "rondel-runtime/librondel.so" not in linked:
            raise Failure(f"{program} does not use the runtime-only library:\n{linked}")
        self.run_snippet(*before, program)


def unpack_archive() -> str:
    """The lines for C, but for the compiler's."""
    return "\n".join(block("sh", "C").splitlines()[:-1])


def with_pip(project: Project, requirement: str) -> None:
    project.write_snippet("score.py", block("python", "Python"))
    project.run_snippet(
        "python -m venv --without-pip venv",
        f"pip --python venv/bin/python install {requirement}",
        "venv/bin/python score.py",
    )


def wheel(project: Project) -> None:
    with_pip(project, '"$RONDEL"/bazel-bin/bindings/python/rondel-*.whl')


def git(project: Project) -> None:
    with_pip(project, f"git+{CHECKOUT.as_uri()}")


def pkg_config(project: Project) -> None:
    project.take_saved_program()
    project.write_snippet("score.c", block("c", "C"))
    project.run_snippet(block("sh", "C"))
    project.write("ops.c", "#include <rondel_ops.h>\n")
    project.shell(
        "mv rondel moved",
        'export PKG_CONFIG_PATH="$PWD/moved/lib/pkgconfig"',
        "cc -std=c99 -Wall -Wextra -Werror score.c ops.c -o small \\",
        "  $(pkg-config --cflags --libs rondel-runtime)",
    )
    project.expect_runtime_only("./small")


def cmake(project: Project) -> None:
    project.take_saved_program()
    project.write_snippet("score.c", block("c", "C"))
    lists = block("cmake", "C", "docs/packages.md")
    lists += "add_executable(small score.c)\ntarget_link_libraries(small rondel::runtime)\n"
    project.write("CMakeLists.txt", lists)
    project.run_snippet(
        unpack_archive(),
        'cmake -G Ninja -B build -DCMAKE_PREFIX_PATH="$PWD/rondel"',
        "cmake --build build",
        "build/score",
    )
    project.expect_runtime_only("build/small")


def go(project: Project) -> None:
    project.take_saved_program()
    project.write_snippet("score.go", block("go", "Go"))
    project.run_snippet(unpack_archive(), block("sh", "Go"))
    project.expect_runtime_only(
        "./score", 'export LD_LIBRARY_PATH="$PWD/rondel/lib/rondel-runtime"'
    )


def maven(project: Project) -> None:
    project.take_saved_program()
    project.write_snippet("src/main/java/Score.java", block("java", "Java"))
    for artifact in ("rondel", "rondel-runtime"):
        dependency = block("xml", "Java").replace("rondel</artifactId>", f"{artifact}</artifactId>")
        project.write("pom.xml", POM.format(dependency=dependency))
        install = block("sh", "Java").replace("/rondel-", f"/{artifact}-")
        project.run_snippet(install, MAVEN_RUN)


# The first saves the program that the others load.
CHECKS: dict[str, Callable[[Project], None]] = {
    check.__name__.replace("_", "-"): check for check in (wheel, git, go, maven, pkg_config, cmake)
}


def prepare(root: Path, compiler: str) -> dict[str, str]:
    """Copies the packages out of the checkout, and returns the environment of a user."""
    shutil.copytree(CHECKOUT / "bindings/go", root / "packages/bindings/go")
    for folder, pattern in PACKAGES.items():
        copies = root / "packages/bazel-bin" / folder
        copies.mkdir(parents=True)
        for package in (CHECKOUT / "bazel-bin" / folder).glob(pattern):
            shutil.copyfile(package, copies / package.name)
    (root / "bin").mkdir()
    (root / "bin/cc").symlink_to(compiler)
    (root / "bin/mvn").symlink_to(CHECKOUT / "examples/environments/mvn")
    return os.environ | {
        "CC": "cc",
        "CGO_ENABLED": "1",
        "GOCACHE": f"{root}/go-cache",
        "GOPROXY": "off",
        "GOTOOLCHAIN": "local",
        "MAVEN_ARGS": f"-Dmaven.repo.local={root}/maven-repository",
        "PATH": f"{root}/bin:{sys.prefix}/bin:{os.environ['PATH']}",
        "RONDEL": f"{root}/packages",
        "RONDEL_CACHE_MB": "0",
    }


def main(compiler: str, *chosen: str) -> int:
    if unknown := set(chosen) - set(CHECKS):
        sys.exit(f"there is no check {unknown.pop()}: there are {', '.join(CHECKS)}")
    with tempfile.TemporaryDirectory(prefix="rondel-packages-") as folder:
        environment = prepare(Path(folder), compiler)

        def passes(name: str) -> bool:
            try:
                CHECKS[name](Project(Path(folder), name, environment))
            except (Failure, OSError) as failure:
                print(f"{failure}\nFAILED package with {name}\n", end="", flush=True)
                return False
            print(f"PASSED package with {name}\n", end="", flush=True)
            return True

        first, *rest = CHECKS
        outcomes = [passes(first)]
        with ThreadPoolExecutor(3) as pool:
            outcomes += pool.map(passes, [name for name in rest if not chosen or name in chosen])
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
