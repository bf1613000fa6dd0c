"""Model fields for Django."""

from . import _apis, _checks, _saving, _store
from ._fields import AutoField, IdField

__all__ = ["AutoField", "IdField"]
