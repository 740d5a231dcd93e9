"""A market that is too large for memory. Its users are dealt into buckets on disk, and workers take those in turn."""
