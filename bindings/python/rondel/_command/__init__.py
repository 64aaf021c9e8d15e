"""The `rondel` command."""
