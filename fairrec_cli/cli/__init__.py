"""A file per command: parse, call the library, print."""
