"""Runs a fuzzer under libFuzzer, until its time is up or it finds a fault."""

import argparse
import os
from pathlib import Path

from testsuite.fuzz import seeds


def main() -> None:
    parser = argparse.ArgumentParser(prog="fuzz", description=__doc__)
    parser.add_argument("fuzzer", choices=seeds.FUZZERS)
    parser.add_argument("folder", type=Path, help="for its corpus, which grows, and its findings")
    parser.add_argument("--minutes", type=float, default=10)
    options, libfuzzer_flags = parser.parse_known_args()

    folder = os.environ.get("BUILD_WORKING_DIRECTORY", "") / options.folder
    corpus = folder / options.fuzzer
    corpus.mkdir(parents=True, exist_ok=True)
    os.environ["RONDEL_CACHE_MB"] = "0"
    seeds.write(options.fuzzer, corpus)

    program = Path(__file__).with_name(options.fuzzer)
    flags = {
        "artifact_prefix": f"{corpus}-",
        "max_total_time": round(options.minutes * 60),
        "timeout": 30,
        "rss_limit_mb": 6144,
        # Asking for more than there is must be an error, and not a finding.
        "malloc_limit_mb": 2**31 - 1,
        "print_final_stats": 1,
        "print_funcs": 0,
    }
    words = [f"-{name}={value}" for name, value in flags.items()]
    environment = {
        "LD_PRELOAD": "",
        "ASAN_OPTIONS": "allocator_may_return_null=1:max_allocation_size_mb=1024",
        "UBSAN_OPTIONS": "print_stacktrace=1",
    }
    os.execve(program, [program, *words, *libfuzzer_flags, corpus], os.environ | environment)


if __name__ == "__main__":
    main()
