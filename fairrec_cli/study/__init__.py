"""A comparison of methods over grids and seeds: its file, the rivals, plug-ins, and what comes of them."""
