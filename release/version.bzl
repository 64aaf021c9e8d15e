"""The version of the library and of every package."""

VERSION = "0.1.0"
