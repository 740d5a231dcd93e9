"""Tables as a LaTeX document that compiles by itself, and whose booktabs tables can be lifted into a paper."""

import re
from collections.abc import Sequence

from .table import Alarm, Best, Cell, ReportTable, printable

_SPECIAL = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "-": "-{}",
    "`": r"\textasciigrave{}",
    "'": r"\textquotesingle{}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "−": "$-$",
    "–": "--",
}
_JAPANESE = "\u3000-\u30ff\u4e00-\u9fff\uff00-\uffef"
_LATIN = "\x20-\x7e\xa1-\u0125\u0128-\u0137\u0139-\u013e\u0141-\u0148\u014a-\u0165\u0168-\u017e"
_UNPRINTABLE = re.compile(f"[^{_LATIN}\u2018\u2019\u201c\u201d\u2014\u20ac−–{_JAPANESE}]")

_PREAMBLE = r"""\documentclass{article}
\usepackage[margin=2cm]{geometry}
\usepackage{booktabs,graphicx,iftex}
\ifPDFTeX\usepackage[T1]{fontenc}\fi
\newsavebox{\tablebox}
\newcommand{\fitwidth}[1]{\sbox{\tablebox}{#1}%
  \ifdim\wd\tablebox>\linewidth\resizebox{\linewidth}{!}{\usebox{\tablebox}}\else\usebox{\tablebox}\fi}
"""
_JAPANESE_PREAMBLE = r"""% Japanese is shown by its code points unless a package for it is installed.
\newcommand{\japanese}[2]{#2}
\newcommand{\plainjapanese}[1]{\usepackage{#1}\renewcommand{\japanese}[2]{##1}}
\newcommand{\cjkjapanese}[2]{\begin{CJK}{UTF8}{min}#1\end{CJK}}
\ifPDFTeX\IfFileExists{c70min.fd}{\usepackage{CJKutf8}\let\japanese\cjkjapanese}{}\fi
\ifLuaTeX\IfFileExists{luatexja.sty}{\plainjapanese{luatexja}}{}\fi
\ifXeTeX\IfFileExists{xeCJK.sty}{\plainjapanese{xeCJK}}{}\fi
"""
_ROWS_PER_PAGE = 45


def render(tables: Sequence[ReportTable]) -> str:
    """Return the whole document."""
    body = "\n".join(map(_table, tables)) or "No results.\n"
    preamble = _PREAMBLE + _JAPANESE_PREAMBLE if r"\japanese{" in body else _PREAMBLE
    return f"{preamble}\\begin{{document}}\n\n{body}\n\\end{{document}}\n"


def _escape(text: str) -> str:
    """Characters that the standard fonts lack are shown by their code point."""
    spelled = _UNPRINTABLE.sub(lambda found: _code_points(found[0]), printable(text))
    escaped = re.sub(r"-\{\}(?!-)", "-", "".join(_SPECIAL.get(character, character) for character in spelled))
    escaped = re.sub(f"[{_JAPANESE}]+", lambda run: rf"\japanese{{{run[0]}}}{{{_code_points(run[0])}}}", escaped)
    return rf"\textbf{{{escaped}}}" if isinstance(text, Best | Alarm) else re.sub(r"^ +", r"\\quad ", escaped)


def _code_points(text: str) -> str:
    return "".join(f"[U+{ord(character):04X}]" for character in text)


def _cell(cell: Cell, span: int) -> str:
    if isinstance(cell, tuple):
        return " & ".join(map(_escape, cell))
    return _escape(cell) if span == 1 else rf"\multicolumn{{{span}}}{{c}}{{{_escape(cell)}}}"


def _table(table: ReportTable) -> str:
    spans = [column.span for column in table.columns]

    def line(cells: Sequence[Cell]) -> str:
        return " & ".join(map(_cell, cells, spans)) + r" \\"

    head = [line([column.heading for column in table.columns])]
    if max(spans) > 1:
        starts = [1 + sum(spans[:index]) for index in range(len(spans))]
        head.append(" ".join(rf"\cmidrule(lr){{{a}-{a + n - 1}}}" for a, n in zip(starts, spans, strict=True) if n > 1))
        head.append(line([column.subheadings or "" for column in table.columns]))
    lines = []
    for start in range(0, len(table.rows), _ROWS_PER_PAGE):
        lines += [r"\begin{center}", rf"\textbf{{{_escape(table.title)}}}\\*[1ex]"]
        lines += [
            rf"\fitwidth{{\begin{{tabular}}{{l{'r' * (sum(spans) - 1)}}}",
            r"\toprule",
            *head,
            r"\midrule",
        ]
        lines += map(line, table.rows[start : start + _ROWS_PER_PAGE])
        lines += [r"\bottomrule", r"\end{tabular}}", r"\end{center}"]
    if table.notes:
        lines.append(rf"\noindent{{\footnotesize {' '.join(map(_escape, table.notes))}\par}}\medskip")
    return "\n".join(lines) + "\n"
