"""A file per job, and the only place where that job is orchestrated. The commands and the library both call these."""
