"""Renders the packaged Jinja templates."""

from collections.abc import Callable, Mapping
from functools import cache

import jinja2

type TemplateFilters = Mapping[str, Callable[..., object]]


def render_template(
    name: str, variables: Mapping[str, object], filters: TemplateFilters = frozendict()
) -> str:
    """Render `templates/<name>`. HTML, SVG and XML templates escape every value."""
    return _create_environment(frozendict(filters)).get_template(name).render(variables)


@cache
def _create_environment(filters: TemplateFilters) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("patterncc.templates", "."),
        undefined=jinja2.StrictUndefined,
        autoescape=jinja2.select_autoescape(["html.j2", "svg.j2", "xml.j2"]),
        optimized=False,  # constant folding costs more than it saves in a single rendering
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(filters)
    return environment
