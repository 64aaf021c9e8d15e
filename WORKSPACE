# __SKIP_WORKSPACE_SUFFIX__
# Bazel reads the line above and leaves out its default repositories, which download from GitHub.
workspace(name = "rondel")

load("@bazel_tools//tools/build_defs/repo:http.bzl", "http_archive")

http_archive(
    name = "rules_cc",
    sha256 = "2037875b9a4456dce4a79d112a8ae885bbc4aad968e6587dca6e64f3a0900cdf",
    strip_prefix = "rules_cc-0.0.9",
    url = "https://github.com/bazelbuild/rules_cc/releases/download/0.0.9/rules_cc-0.0.9.tar.gz",
)

local_repository(
    name = "platforms",
    path = __embedded_dir__ + "/platforms",
)

local_repository(
    name = "internal_platforms_do_not_use",
    path = __embedded_dir__ + "/platforms",
)

local_config_platform(name = "local_config_platform")

load("@platforms//host:extension.bzl", "host_platform_repo")

host_platform_repo(name = "host_platform")

load("@bazel_tools//tools/sh:sh_configure.bzl", "sh_configure")

sh_configure()

load("@bazel_tools//tools/osx:xcode_configure.bzl", "xcode_configure")

xcode_configure("@bazel_tools//tools/osx:xcode_locator.m")

load("//third_party/toolchain:repository.bzl", "toolchain_repository")

toolchain_repository(name = "toolchain")

register_toolchains("//third_party/toolchain:gcc")

load("//third_party/sanitizers:toolchain.bzl", "sanitizer_header")

sanitizer_header(name = "asan")

sanitizer_header(name = "tsan")
