"""Each output format of a Table, verified with an independent parser or compiler."""

import os
import pickle
import shutil
import subprocess
from html.parser import HTMLParser

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from logitstat.errors import DataError
from logitstat.report.grid import Grid
from logitstat.report.table import Sentences, Table
from logitstat.report.writers.latex_text import find_unsupported_characters

SPECIAL_LABELS = [
    "<script>alert(1)</script>",
    "_a_ 5% $5 to $10 & a|b",
    r"\alpha *b* #1 ~c~ ^ {d} `e`",
    "[a](b) &amp;",
    "*star",
    "007",
    "1e5",
    "\"é\" 'ñ' ą -- χ² R² × ≤ >",
    "two\nlines",
]
LONG_TEXT = "The log-odds are nonlinear in age, so no single odds ratio applies; try a spline. " * 3
FRAME = pd.DataFrame({"estimate": [1.5]})


def make_label_table(labels):
    return Table("Title", [Grid(["Name", "n"], [[label, "1"] for label in labels], "lr")], FRAME)


def make_summary_table():
    rows = [
        ["Intercept", "-60.13", "2.420", "-24.84", "<0.001", "", ""],
        ["FICO", "0.08742", "0.003528", "24.78", "<0.001", "1.091", "1.084 to 1.099"],
        ["Amount", "-0.0001740", "0.00001100", "-15.81", "<0.001", "0.99983", "0.99980 to 0.99985"],
    ]
    header = ["", "Estimate", "Std. error", "z", "p", "Odds ratio", "95% CI"]
    statistics = Grid([], [["Null deviance", "3358.46 on 2499 df", "McFadden R² 0.524"]], "lll")
    grids = [Grid(header, rows, "lddrrdl", indented=[2]), statistics]
    return Table("Logistic regression: TF ~ FICO + Amount", grids, lambda: FRAME, ["Event: TF"], [LONG_TEXT])


def make_check_table():
    rows = [["Linearity of the logit", "χ²(1) = 12.30, p < 0.001", LONG_TEXT], ["Separation", "", "None."]]
    return Table("Checks", [Grid(["Check", "Statistic", "Verdict"], rows, "lll", "For y = yes")], FRAME)


class TextExtractor(HTMLParser):
    """Collect the displayed text of each cell and paragraph."""

    def __init__(self, html):
        super().__init__()
        self.texts, self.is_in_text = [], False
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        if tag in ("td", "p"):
            self.texts.append("")
            self.is_in_text = True
        elif tag == "br":
            self.texts[-1] += "\n"

    def handle_endtag(self, tag):
        self.is_in_text &= tag not in ("td", "p")

    def handle_data(self, data):
        if self.is_in_text:
            self.texts[-1] += data


def extract_markdown_texts(table):
    markdown_it = pytest.importorskip("markdown_it")
    return TextExtractor(
        markdown_it.MarkdownIt().enable(["table", "strikethrough"]).render(table.as_markdown())
    ).texts


def compile_latex(directory, body, engine, packages="booktabs"):
    if not shutil.which(engine):
        pytest.skip(f"{engine} is not installed")
    source = rf"\documentclass{{article}}\usepackage{{{packages}}}\begin{{document}}{body}\end{{document}}"
    (directory / "paper.tex").write_text(source, encoding="utf-8")
    command = [engine, "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    process = subprocess.run(command, cwd=directory, capture_output=True, text=True, errors="replace")
    assert process.returncode == 0, process.stdout
    return (directory / "paper.log").read_text(errors="replace")


def test_text_aligns_decimal_points_and_indents():
    lines = make_summary_table().as_text().split("\n")
    assert len({line.index(".") for line in lines[5:8]}) == 1
    assert lines[7].startswith("  Amount")
    assert all(line == line.rstrip() for line in lines)
    assert str(make_summary_table()) == repr(make_summary_table()) == "\n".join(lines)


def test_text_wraps_prose_but_not_names():
    text = make_check_table().as_text()
    assert max(map(len, text.split("\n"))) <= 100
    assert " ".join(LONG_TEXT.split()) in " ".join(text.split())
    assert LONG_TEXT.strip() in make_label_table([LONG_TEXT]).as_text()


def test_text_html_and_markdown_preserve_labels():
    table = make_label_table(SPECIAL_LABELS)
    assert all(line in table.as_text() for label in SPECIAL_LABELS for line in label.split("\n"))
    assert TextExtractor(table.as_html()).texts[1::2] == SPECIAL_LABELS
    assert extract_markdown_texts(table)[1::2] == SPECIAL_LABELS
    assert "mathjax_ignore" in table._repr_html_()


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.text("a1 _*`~[]()<>&;#|\\$!-+.:/=@", min_size=1, max_size=10).map(str.strip).filter(bool))
def test_markdown_preserves_any_label(label):
    table = Table(label, [Grid(["Name"], [[label]], "l")], FRAME, notes=[label])
    assert extract_markdown_texts(table) == [label] * 3


def test_control_characters_are_escaped():
    table = make_label_table(["a\x1b[31m\tb\x00", "\x01"])
    assert r"a\x1b[31m\tb\x00" in table.as_text()
    assert r"\x01" in table.as_html()


def test_word_preserves_labels(tmp_path):
    docx = pytest.importorskip("docx")
    make_label_table([*SPECIAL_LABELS, "\x00"]).save(tmp_path / "table.docx")
    rows = docx.Document(str(tmp_path / "table.docx")).tables[0].rows
    assert [row.cells[0].text for row in rows] == ["Name", *SPECIAL_LABELS, r"\x00"]


@pytest.mark.parametrize("packages", ["booktabs", "booktabs,graphicx"])
def test_latex_compiles_and_fits_the_page(tmp_path, packages):
    tables = [
        make_summary_table(),
        make_check_table(),
        make_label_table(SPECIAL_LABELS),
        make_label_table([]),
        make_label_table([f"[{i}]" for i in range(100)]),
    ]
    tables.append(Table(SPECIAL_LABELS[2], [], FRAME, SPECIAL_LABELS, SPECIAL_LABELS))
    if "graphicx" in packages:
        tables.append(Table("Wide", [Grid(["column"] * 30, [["1.234"] * 30], "r" * 30)], FRAME))
    body = "\n".join(table.as_latex() for table in tables)
    log = compile_latex(tmp_path, body, "pdflatex", packages)
    assert "Overfull" not in log
    assert "too large" not in log


@pytest.mark.parametrize("extension", [".txt", ".md", ".html", ".TEX"])
def test_save_writes_utf8(tmp_path, extension):
    make_label_table(["café"]).save(str(tmp_path / f"table{extension}"))
    assert "café" in (tmp_path / f"table{extension}").read_text(encoding="utf-8")


def test_unknown_extension_error_lists_formats(tmp_path):
    with pytest.raises(DataError, match=r"'\.pdf'.*\.docx"):
        make_summary_table().save(tmp_path / "table.pdf")


def test_empty_grid_renders_header():
    assert all(
        "Name" in output
        for output in (
            str(make_label_table([])),
            make_label_table([]).as_markdown(),
            make_label_table([]).as_html(),
        )
    )


def test_to_frame_is_a_copy_and_tables_pickle():
    table = pickle.loads(pickle.dumps(make_summary_table()))
    frame = table.to_frame()
    frame.iloc[0, 0] = 0.0
    pd.testing.assert_frame_equal(table.to_frame(), FRAME)
    assert str(table) == str(make_summary_table())


def test_sentences_pickle_and_render_as_paragraphs():
    sentences = pickle.loads(pickle.dumps(Sentences(["A <b> costs $5.", LONG_TEXT])))
    assert isinstance(sentences, Sentences)
    assert sentences == repr(sentences) == f"A <b> costs $5.\n{LONG_TEXT}"
    assert TextExtractor(sentences._repr_html_()).texts == ["A <b> costs $5.", LONG_TEXT]


@pytest.mark.parametrize("engine", ["pdflatex", "xelatex"])
def test_latex_prints_greek_superscripts_and_vietnamese(tmp_path, engine):
    labels = ["Ηλικία", "10⁶/L", "kg·m⁻²", "HbA₁c", "Nguyễn Thị Hường", "Đặng Hải"]
    table = Table(", ".join(labels), make_label_table(labels).grids, FRAME, labels, labels)
    assert not table.as_latex().startswith("%")
    assert "Missing character" not in compile_latex(tmp_path, table.as_latex(), engine)


@pytest.mark.parametrize("engine", ["pdflatex", "xelatex"])
def test_every_supported_character_compiles(tmp_path, engine):
    characters = [character for character in map(chr, range(0xA0, 0x2300)) if character.isprintable()]
    supported = [character for character in characters if not find_unsupported_characters(character)]
    table = Table("", [], FRAME, notes=[" ".join(supported)])
    assert "Missing character" not in compile_latex(tmp_path, table.as_latex(), engine)


def test_latex_states_the_engine_for_other_scripts():
    first_line = make_label_table(["年齢"]).as_latex().partition("\n")[0]
    assert first_line == "% Compile with XeLaTeX or LuaLaTeX, and select a font that has: 年, 齢"


@pytest.mark.parametrize("name", ["table.tex", "table.docx"])
def test_failed_save_leaves_existing_file_unchanged(tmp_path, monkeypatch, name):
    def raise_disk_full(descriptor):
        raise OSError(28, "No space left on device")

    path = tmp_path / name
    path.write_bytes(b"previous")
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match=name):
        make_summary_table().save(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"previous"]


def test_text_wraps_long_levels_but_not_names():
    name, levels = "a long name " * 5, ", ".join(f"level {index}" for index in range(40))
    grid = Grid(["Bin", "n"], [[name, ""], [levels, ""]], "lr", indented=[1])
    _, _, name_line, *level_lines = Table("", [grid], FRAME).as_text().split("\n")
    assert name_line == name.strip()
    assert max(map(len, level_lines)) <= 110
    assert " ".join(level_lines).split() == levels.split()
