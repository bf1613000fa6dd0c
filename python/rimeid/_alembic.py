"""Hides the store's tables from Alembic's autogenerate, which would drop them."""

from __future__ import annotations

from ._imports import when_imported

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# A table of counters can have any name.
_COUNTER_COLUMNS = {"biz_tag", "max_id", "step"}


@when_imported("alembic.autogenerate.api")
def _hide_tables(api: Any) -> None:
    original = api.AutogenContext.run_name_filters

    def run_name_filters(self: Any, name: str, type_: str, parent_names: Any) -> bool:
        return original(self, name, type_, parent_names) and not (
            type_ == "table" and _is_hidden(self, name, parent_names["schema_name"])
        )

    api.AutogenContext.run_name_filters = run_name_filters


def _is_hidden(context: Any, name: str, schema: str | None) -> bool:
    if any(table.name == name for table in context.sorted_tables):
        return False
    if name == "rimeid_records":
        return True
    columns = {it["name"] for it in context.inspector.get_columns(name, schema)}
    return columns >= _COUNTER_COLUMNS
