"""An invented Delicious, in its format."""

from pathlib import Path

import numpy as np


def invented_cells(documents=120, words=8, labels=14):
    """Return which words and labels each document has. The first label goes with the first word."""
    random = np.random.default_rng(0)
    has_word, has_label = random.random((documents, words)) < 0.5, random.random((documents, labels)) < 0.8
    has_label[:, 0] = has_word[:, 0]
    return has_word, has_label


def write_arff(path, cells=None):
    words, labels = cells or invented_cells()
    names = [f"word{j}" for j in range(words.shape[1])] + [f"TAG_label{j}" for j in range(labels.shape[1])]
    rows = ["{" + ",".join(f"{j} 1" for j in np.flatnonzero(row)) + "}" for row in np.hstack([words, labels])]
    lines = ["@relation invented", *(f"@attribute {name} {{0,1}}" for name in names), "@data", *rows]
    Path(path).write_text("\n".join(lines) + "\n")
    return Path(path)
