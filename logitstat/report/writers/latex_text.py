"""Escaping of Unicode text for pdfLaTeX, XeLaTeX and LuaLaTeX, with their default fonts and no packages."""

import re
import unicodedata

# The first value is for XeTeX and LuaTeX, whose default font has the letter, and the second for pdfTeX.
_ENGINE_SWITCH = r"\ifdefined\Umathchar %s\else%s\fi{}"
_GREEK_NAMES = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi omicron pi rho varsigma "
    "sigma tau upsilon phi chi psi omega"
)
_LOWERCASE_GREEK = frozendict(
    {chr(ord("α") + index): name for index, name in enumerate(_GREEK_NAMES.split())}
)

# No default text font has Greek, so it is set in math mode. TeX has no commands for Latin homoglyphs.
_MATH_SYMBOLS = frozendict(
    {letter: f"\\{name}" for letter, name in _LOWERCASE_GREEK.items()}
    | {letter.upper(): f"\\{_LOWERCASE_GREEK[letter].title()}" for letter in "γδθλξπσυφψω"}
    | {
        greek.upper(): rf"\mathrm{{{latin}}}"
        for greek, latin in zip("αβεζηικμνορτχ", "ABEZHIKMNOPTX", strict=True)
    }
    | {"\N{GREEK SMALL LETTER OMICRON}": "o", "−": "-", "×": r"\times", "±": r"\pm", "∞": r"\infty"}
    | {"≤": r"\leq", "≥": r"\geq", "≠": r"\neq", "≈": r"\approx", "√": r"\surd", "∆": r"\Delta"}
)
_TEXT_COMMANDS = frozendict(
    {symbol: f"\\{symbol}" for symbol in "#$%&_{}"}
    # These letters are absent from OT1, pdfLaTeX's default font encoding.
    | {
        letter: _ENGINE_SWITCH % (letter, rf"{{\fontencoding{{T1}}\selectfont {letter}}}")
        for letter in "«»„ÐðÞþĄąĘęĐđĮįŊŋŲų"
    }
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
    }
)
# Math-mode templates, because text accents cannot be stacked as Vietnamese requires.
_ACCENT_TEMPLATES = frozendict(
    {
        "\N{COMBINING GRAVE ACCENT}": r"\grave{%s}",
        "\N{COMBINING ACUTE ACCENT}": r"\acute{%s}",
        "\N{COMBINING CIRCUMFLEX ACCENT}": r"\hat{%s}",
        "\N{COMBINING TILDE}": r"\tilde{%s}",
        "\N{COMBINING MACRON}": r"\bar{%s}",
        "\N{COMBINING BREVE}": r"\breve{%s}",
        "\N{COMBINING DOT ABOVE}": r"\dot{%s}",
        "\N{COMBINING DIAERESIS}": r"\ddot{%s}",
        "\N{COMBINING CARON}": r"\check{%s}",
        "\N{COMBINING DOT BELOW}": r"\mbox{\d{$%s$}}",
        "\N{COMBINING HORN}": r"%s\mkern-3mu\mbox{\raisebox{-.25ex}{'}}\mkern-1mu",
        "\N{COMBINING HOOK ABOVE}": r"{\mathop{{}%s}\limits^{\smash{\raisebox{-1.3ex}{'}}}}",
    }
)
_VIETNAMESE_LETTER = re.compile("[ƠơƯư\u1ea0-\u1ef9]")
_SCRIPT_COMMANDS = frozendict({"<super>": r"\textsuperscript", "<sub>": r"\textsubscript"})

# The characters that pdfLaTeX's UTF-8 input supports: most of Latin-1 and Latin Extended-A, and punctuation.
_PDFTEX_CHARACTER = re.compile(
    "(?![ĦħĸĿŀŉŦŧſ])[\x00-\u017f\u0218-\u021b\u2013\u2014\u2018\u2019\u201c\u201d†‡•…‰€←↑→↓]"
)


def escape_latex(text: str, newline: str = r"\newline{}") -> str:
    """Return LaTeX source that prints `text`, with each line break replaced by `newline`."""
    text = re.sub(r"(?<!\w)'|'(?!\w)", "\0", unicodedata.normalize("NFC", text))  # quotes, not apostrophes
    text = "".join(_convert_character(character) or character for character in text)
    text = text.replace("\0", r"\textquotesingle{}")
    text = text.replace(r" \textasciitilde{} ", r" $\sim$ ")  # the text tilde is a raised accent
    text = re.sub(r"([-,])(?=\1)", r"\1{}", text)  # "--" and ",," are ligatures
    return text.strip("\n").replace("\n", newline)


def find_unsupported_characters(text: str) -> list[str]:
    """Return the distinct characters of `text` that need a Unicode engine and a font that has them."""
    characters = dict.fromkeys(unicodedata.normalize("NFC", text))
    return [character for character in characters if _convert_character(character) is None]


def _convert_character(character: str) -> str | None:
    """Return source that prints `character` under every engine, or None if there is none."""
    if character in _TEXT_COMMANDS:
        return _TEXT_COMMANDS[character]
    if character in _MATH_SYMBOLS:
        return rf"\ensuremath{{{_MATH_SYMBOLS[character]}}}"
    tag, _, code_points = unicodedata.decomposition(character).partition(" ")
    if tag in _SCRIPT_COMMANDS:
        parts = [_convert_character(chr(int(code_point, 16))) for code_point in code_points.split()]
        return f"{_SCRIPT_COMMANDS[tag]}{{{''.join(filter(None, parts))}}}" if all(parts) else None
    if _PDFTEX_CHARACTER.match(character):
        return character
    return " " if character.isspace() else _compose_accents(character)


def _compose_accents(character: str) -> str | None:
    base, *accents = list(unicodedata.normalize("NFD", character))
    is_latin = base.isascii() and base.isalpha()
    if not (is_latin or base in _MATH_SYMBOLS) or not set(accents) <= _ACCENT_TEMPLATES.keys():
        return None
    source = rf"\mbox{{{base}}}" if is_latin else _MATH_SYMBOLS[base]
    if base == "i" and accents != ["\N{COMBINING DOT BELOW}"]:
        source = r"\mbox{\i}"  # an accent above replaces the dot
    for accent in accents:
        source = _ACCENT_TEMPLATES[accent] % source
    source = rf"\ensuremath{{{source}}}"
    return _ENGINE_SWITCH % (character, source) if _VIETNAMESE_LETTER.match(character) else source
