"""The reads that every turn makes many times over.

SQLAlchemy writes their SQL and converts their values, and the driver runs them. Going through
`Connection.execute` costs several times more than a lookup by key itself.
"""

from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import sqlalchemy as sa

Row = Sequence[Any]
_Converters = list[tuple[Any, Callable[[Any], Any]]]


class Prepared:
    """A select whose every parameter is a single value, so no `in_` over a list."""

    def __init__(self, query: sa.Select[*tuple[Any, ...]]) -> None:
        self.query = query
        self._compiled = WeakKeyDictionary[sa.Dialect, _Compiled]()

    def all(self, db: sa.Connection, /, **values: Any) -> Sequence[Row]:
        if (compiled := self._compiled.get(db.dialect)) is None:
            compiled = self._compiled[db.dialect] = _Compiled(self.query, db.dialect)
        return compiled.run(db, values)

    def first(self, db: sa.Connection, /, **values: Any) -> Row | None:
        rows = self.all(db, **values)
        return rows[0] if rows else None


def on_driver(db: sa.Connection, sql: str, values: Any = ()) -> tuple[Any, list[list[Any]]]:
    """The columns and rows, as the driver gives them. Its errors are raised as SQLAlchemy's."""
    try:
        cursor = db.connection.cursor()
        cursor.execute(sql, values)
        columns = cursor.description
        return columns, [list(row) for row in cursor.fetchall()] if columns else []
    except db.dialect.loaded_dbapi.Error as error:
        raise sa.exc.DBAPIError(None, None, error) from None


class _Compiled:
    def __init__(self, query: sa.Select[*tuple[Any, ...]], dialect: sa.Dialect) -> None:
        compiled = query.compile(dialect=dialect)
        self._sql, self._order = str(compiled), compiled.positiontup
        binds = {name: bind for bind, name in compiled.bind_names.items()}
        self._constants = {name: bind.value for name, bind in binds.items() if not bind.required}
        self._inward: _Converters = [
            (name, convert)
            for name, bind in binds.items()
            if (convert := bind.type.dialect_impl(dialect).bind_processor(dialect))
        ]
        self._types = [column.type.dialect_impl(dialect) for column in query.selected_columns]
        self._outward: _Converters | None = None

    def run(self, db: sa.Connection, values: dict[str, Any]) -> Sequence[Row]:
        values = self._constants | values
        for name, convert in self._inward:
            values[name] = convert(values[name])
        given = [values[name] for name in self._order] if self._order else values
        columns, rows = on_driver(db, self._sql, given)
        if self._outward is None:  # It depends on the types that the driver reports.
            self._outward = [
                (number, converter)
                for number, kind in enumerate(self._types)
                if (converter := kind.result_processor(db.dialect, columns[number][1]))
            ]
        for number, convert in self._outward:
            for row in rows:
                row[number] = convert(row[number])
        return rows
