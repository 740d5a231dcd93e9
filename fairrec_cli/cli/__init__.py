"""A file per command: parse, call `api`, print. Only here are flags named."""
