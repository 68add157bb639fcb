"""What a verb gives: named tables of rows, in nanoseconds and bytes."""

import html
import json
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas

Row = dict[str, Any]

_SHOWN_ROWS = 20


class Table(list[Row]):
    """A list of rows, each a dict by column. Unknown is None."""

    @property
    def columns(self) -> list[str]:
        return list(self[0]) if self else []

    def to_pandas(self) -> "pandas.DataFrame":
        """With pandas' nullable types, so that no integer passes through a float."""
        try:
            import pandas
        except ImportError as missing:
            raise ImportError("to_pandas needs pandas: pip install pandas") from missing
        return pandas.DataFrame(
            {column: pandas.array([row[column] for row in self]) for column in self.columns}
        )

    def _repr_html_(self) -> str:
        def line(tag: str, values: Iterable[object]) -> str:
            texts = ("" if value is None else html.escape(str(value)) for value in values)
            return "<tr>" + "".join(f"<{tag}>{text}</{tag}>" for text in texts) + "</tr>"

        body = "".join(line("td", row.values()) for row in self[:_SHOWN_ROWS])
        rest = f"<p>{_SHOWN_ROWS} of {len(self):,} rows</p>" if len(self) > _SHOWN_ROWS else ""
        return (
            f"<table><thead>{line('th', self.columns)}</thead><tbody>{body}</tbody></table>{rest}"
        )


class Result(dict[str, Table]):
    """Tables by name, as the verb's `--format json` has them, and its warnings."""

    def __init__(self, tables: Mapping[str, Table], warnings: Iterable[str] = ()) -> None:
        super().__init__(tables)
        self.warnings = list(warnings)

    def __missing__(self, name: str) -> Table:
        raise KeyError(f"there is no table {name!r}; this result has {', '.join(self)}")

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name}: {len(table):,}" for name, table in self.items())
        return f"<sonde.Result with rows in {sizes}>"

    def _repr_html_(self) -> str:
        tables = ((name, table) for name, table in self.items() if table)
        return "".join(f"<h4>{html.escape(name)}</h4>{t._repr_html_()}" for name, t in tables)


def _with_instants(row: Row) -> Row:
    """JSON has nanoseconds since 1970 as strings, for the sake of readers that have only floats."""
    for column, value in row.items():
        if isinstance(value, str) and "_ns" in column and value.removeprefix("-").isdecimal():
            row[column] = int(value)
    return row


def parse_result(text: str) -> Result:
    document = json.loads(text)
    tables = {name: Table(map(_with_instants, rows)) for name, rows in document["tables"].items()}
    return Result(tables, document["warnings"])
