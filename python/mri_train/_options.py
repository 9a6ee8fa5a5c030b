"""Keyword arguments, as the words that the program's options take."""

import os
from collections.abc import Iterable, Mapping

from mri_train._core import Error

PathLike = str | os.PathLike[str]


def as_word(value: object) -> str:
    if isinstance(value, os.PathLike):
        return os.fsdecode(os.path.expanduser(value))
    return {"True": "1", "False": "0"}.get(str(value), str(value)) if not isinstance(value, str) else value


def as_typed(options: Mapping[str, object]) -> dict[str, str]:
    """None leaves an option at its default."""
    typed = {}
    for keyword, value in options.items():
        if value is None:
            continue
        is_list = isinstance(value, Iterable) and not isinstance(value, str)
        words = [as_word(one) for one in value] if is_list and isinstance(value, Iterable) else [as_word(value)]
        if is_list and any("," in word for word in words):
            raise Error(f"An item of {keyword}={value!r} holds a comma, which parts the items of a list.")
        if words:
            typed[keyword.replace("_", "-")] = ",".join(words)
    return typed
