"""Packs the C headers, both libraries, and the files of pkg-config and CMake into a tarball."""

from pathlib import Path

from release import packing


def main() -> None:
    parser = packing.options_parser(__doc__)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--headers", type=Path, nargs="+", required=True)
    parser.add_argument("--library", type=Path, required=True)
    parser.add_argument("--runtime-only", type=Path, required=True)
    parser.add_argument("--pkg-config", type=Path, nargs="+", required=True)
    parser.add_argument("--cmake", type=Path, nargs="+", required=True)
    options = parser.parse_args()

    templates = packing.in_folder("lib/pkgconfig", options.pkg_config)
    templates |= packing.in_folder("lib/cmake/rondel", options.cmake)
    version = options.version.encode()
    files = {name: text.replace(b"@VERSION@", version) for name, text in templates.items()}
    files |= packing.in_folder("include", options.headers)
    files |= packing.in_folder("share/licenses/rondel", options.licenses)
    files["lib/librondel.so"] = packing.stripped(options.library, options.strip)
    files["lib/rondel-runtime/librondel.so"] = packing.stripped(options.runtime_only, options.strip)
    packing.write_tarball(options.output, {f"rondel/{name}": files[name] for name in sorted(files)})


if __name__ == "__main__":
    main()
