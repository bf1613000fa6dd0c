"""Makes saving with an AutoField do what it does with a BigAutoField.

Django takes a key that a field has made for one that the caller gave, and has no hook
to say otherwise. Models with other keys pass through here unchanged.
"""

from typing import Any

from django.db import models

from ._fields import AutoField

_model: Any = models.Model
_query_set: Any = models.QuerySet
_save_table, _batched_insert = _model._save_table, _query_set._batched_insert


def _insert_without_update(
    self: Any,
    raw: bool = False,
    cls: Any = None,
    force_insert: Any = False,
    force_update: bool = False,
    using: str | None = None,
    update_fields: Any = None,
) -> Any:
    """Django would first try an UPDATE, which could overwrite another writer's row."""
    key = cls._meta.pk
    if not isinstance(key, AutoField) or getattr(self, key.attname) is not None:
        return _save_table(
            self, raw, cls, force_insert, force_update, using, update_fields
        )
    if force_update or update_fields:
        raise ValueError("Cannot force an update in save() with no primary key.")
    try:
        return _save_table(self, raw, cls, True, False, using, update_fields)
    except BaseException:
        setattr(self, key.attname, None)
        raise
    finally:
        _forget_new_id(self)


def _insert_with_true_keys(self: Any, objs: Any, *args: Any, **options: Any) -> Any:
    """After a conflict the row has its old key, and after an error there is no row."""
    meta = self.model._meta
    if not isinstance(meta.pk, AutoField):
        return _batched_insert(self, objs, *args, **options)
    keys = [None] * len(objs)
    try:
        rows = _batched_insert(self, objs, *args, **options)
        if not options.get("on_conflict"):
            keys = [it.pk for it in objs]
        elif len(rows) == len(objs):
            keys = [
                row and row[meta.db_returning_fields.index(meta.pk)] for row in rows
            ]
        return rows
    finally:
        for instance, key in zip(objs, keys, strict=True):
            if _forget_new_id(instance):
                instance.pk = key or None


def _forget_new_id(instance: Any) -> bool:
    """Gives whether the instance's key is one that its field has just made."""
    return bool(vars(instance._state).pop("rimeid_new_id", -1) == instance.pk)


_model._save_table = _insert_without_update
_query_set._batched_insert = _insert_with_true_keys
