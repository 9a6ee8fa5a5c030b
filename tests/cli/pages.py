"""Reading a report's page."""

import html
import re

import pytest

NUMBER = r"(?<![\w.])-?\d+(?:\.\d+)?(?:e[-+]\d+)?"


def says(text, *values):
    """The text holds just these numbers, each right to its last digit."""
    shown, values = re.findall(NUMBER, text), [value for value in values if value is not None]
    assert len(shown) == len(values) and not text.startswith("'"), (text, values)
    for number, value in zip(shown, values, strict=True):
        digits, _, exponent = number.partition("e")
        last = 10.0 ** (int(exponent or 0) - len(digits.partition(".")[2]))
        assert float(number) == pytest.approx(value, abs=0.5001 * last), (text, values)


def with_interval(own, key):
    return own[key], own.get(f"{key}_low"), own.get(f"{key}_high")


def text_of(markup):
    return html.unescape(re.sub("<[^>]*>", " ", re.sub("</?b>", "", markup))).strip()


def lead_of(page):
    return [text_of(own) for own in re.findall('<p class="lead">.*?</p>', page)]


def tables_on(page):
    """By the name of its file, each table's rows as the page rounds them."""
    tables = {}
    for name, markup in re.findall('<table data-file="(.*?)">(.*?)</table>', page, re.DOTALL):
        head, *rows = (
            [text_of(cell) for cell in re.findall("<t[hd][ >].*?</t[hd]>", row)]
            for row in re.findall("<tr>.*?</tr>", markup)
        )
        tables[html.unescape(name)] = [dict(zip(head, row, strict=True)) for row in rows]
    return tables
