"""Packs the Java classes and a stripped JNI library into a jar, and writes its POM."""

import zipfile
from pathlib import Path

from release import packing

# NativeLibrary.java reads it from here.
_LIBRARY = "rondel/linux-x86_64/librondel_jni.so"

_MANIFEST = """\
Manifest-Version: 1.0
Automatic-Module-Name: rondel
Implementation-Title: {artifact}
Implementation-Version: {version}

"""


def main() -> None:
    parser = packing.options_parser(__doc__)
    parser.add_argument("--jar", type=Path, required=True)
    parser.add_argument("--pom", type=Path, required=True)
    parser.add_argument("--artifact", required=True)
    parser.add_argument("--description", required=True)
    parser.add_argument("--template", type=Path, required=True, help="of the POM")
    parser.add_argument("--classes", type=Path, required=True, help="a jar")
    parser.add_argument("--library", type=Path, required=True)
    options = parser.parse_args()

    pom = options.template.read_text("utf-8").format_map(vars(options)).encode()
    files = {
        "META-INF/MANIFEST.MF": _MANIFEST.format_map(vars(options)).encode(),
        f"META-INF/maven/rondel/{options.artifact}/pom.xml": pom,
        _LIBRARY: packing.stripped(options.library, options.strip),
    }
    files |= packing.in_folder("META-INF/licenses", options.licenses)
    with zipfile.ZipFile(options.classes) as classes:
        names = sorted(name for name in classes.namelist() if name.endswith(".class"))
        files |= {name: classes.read(name) for name in names}
    packing.write_zip(options.jar, files)
    options.pom.write_bytes(pom)


if __name__ == "__main__":
    main()
