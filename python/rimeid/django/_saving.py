"""Gives a new row its ID at the point where Django would leave that to the database.

Django takes a key that is set any earlier for one that the caller gave. It would then
try an UPDATE, and after a conflict would leave the instance with a key that no row has.
Models with other keys pass through here unchanged.
"""

import copy
from typing import Any

from django.db import models

from .._default import next_id
from ._fields import AutoField

_model: Any = models.Model
_query_set: Any = models.QuerySet
_save_table, _batched_insert = _model._save_table, _query_set._batched_insert


def _gets_ids(model: Any) -> bool:
    # Nobody sees the keys of a many-to-many table, and no migration widens them.
    return isinstance(model._meta.pk, AutoField) and not model._meta.auto_created


def _save_with_id(
    self: Any,
    raw: bool = False,
    cls: Any = None,
    force_insert: Any = False,
    force_update: bool = False,
    using: str | None = None,
    update_fields: Any = None,
) -> Any:
    key = cls._meta.pk.attname
    if (
        not _gets_ids(cls)
        or getattr(self, key) is not None
        or force_update
        or update_fields
    ):
        return _save_table(
            self, raw, cls, force_insert, force_update, using, update_fields
        )
    setattr(self, key, next_id())
    try:
        return _save_table(self, raw, cls, True, False, using, update_fields)
    except BaseException:
        setattr(self, key, None)
        raise


def _insert_with_ids(
    self: Any, objs: Any, fields: Any, *args: Any, **options: Any
) -> Any:
    """Django calls this for the instances that have keys, and then for the others."""
    model = self.model._meta.concrete_model
    if not _gets_ids(model) or model._meta.pk in fields:
        return _batched_insert(self, objs, fields, *args, **options)
    key = model._meta.pk
    instances: list[Any] = []
    are_keys_true = False
    try:
        for it in objs:
            # An instance that comes twice makes two rows.
            instances.append(it if getattr(it, key.attname) is None else copy.copy(it))
            setattr(instances[-1], key.attname, next_id())
        rows = _batched_insert(self, instances, [key, *fields], *args, **options)
        are_keys_true = not options.get("on_conflict")
        return rows
    finally:
        # Django then sets any keys that the database has returned.
        for it in [] if are_keys_true else instances:
            setattr(it, key.attname, None)


_model._save_table = _save_with_id
_query_set._batched_insert = _insert_with_ids
