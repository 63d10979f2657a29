"""Generates docs/reference/api.md from the signatures and docstrings of the public names."""

import inspect
import re
from annotationlib import Format, get_annotations

import patterncc

HEADER = """# Python API reference

Import every name from `patterncc`. [Commands and the Python API](commands.md#from-python) describes
what all functions have in common. This page is generated from the docstrings by `make golden`.
"""
SECTION_TITLE = re.compile(r"^(Args|Returns|Yields|Raises|Attributes):\n", re.MULTILINE)
ENTRY_START = re.compile(r"^    \*{0,2}(\w+): ", re.MULTILINE)


def list_public_callables():
    """Return the public functions and classes by name, except exceptions and their codes."""
    members = {name: getattr(patterncc, name) for name in patterncc.__all__}
    return {name: member for name, member in members.items() if "Error" not in name}


def parse_docstring(member):
    """Return the docstring's summary, and the text of each section by its title."""
    summary, *sections = SECTION_TITLE.split(inspect.getdoc(member))
    return summary.strip(), dict(zip(sections[::2], sections[1::2], strict=True))


def parse_entries(section_text):
    _, *entries = ENTRY_START.split(section_text)
    return {
        name: " ".join(text.split()) for name, text in zip(entries[::2], entries[1::2], strict=True)
    }


def get_parameter_descriptions(member):
    _, sections = parse_docstring(member)
    return parse_entries(sections.get("Args", ""))


def get_signature(member):
    return inspect.signature(member, annotation_format=Format.STRING)


def format_default(parameter):
    if parameter.kind is parameter.VAR_KEYWORD:
        return ""
    if parameter.default is parameter.empty:
        return "required"
    return "none" if inspect.isfunction(parameter.default) else f"`{parameter.default!r}`"


def format_member(name, member):
    summary, sections = parse_docstring(member)
    descriptions = get_parameter_descriptions(member)
    signature = get_signature(member)
    types = get_annotations(member, format=Format.STRING)
    lines = [f"## `{name}`", "", summary, "", "| Parameter | Type | Default | Meaning |"]
    lines.append("|---|---|---|---|")
    for parameter in signature.parameters.values():
        type_text = types.get(parameter.name, parameter.annotation)
        prefix = "**" if parameter.kind is parameter.VAR_KEYWORD else ""
        cells = [
            f"`{prefix}{parameter.name}`",
            f"`{type_text}`",
            format_default(parameter),
            descriptions[parameter.name],
        ]
        lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
    if inspect.isfunction(member):
        result_text = " ".join(sections.get("Returns", sections.get("Yields", "")).split())
        lines += ["", f"Returns `{signature.return_annotation}`. {result_text}".rstrip()]
    for title in ("Raises", "Attributes"):
        if entries := parse_entries(sections.get(title, "")):
            lines += ["", f"{title}:", "", *(f"- `{key}`: {text}" for key, text in entries.items())]
    return "\n".join(lines) + "\n"


def generate_api_reference():
    members = sorted(list_public_callables().items(), key=lambda item: item[0].casefold())
    return "\n".join([HEADER, *(format_member(name, member) for name, member in members)])
