# SPDX-License-Identifier: MIT
"""The plain values that calls take and return."""

import enum
from dataclasses import dataclass
from typing import NamedTuple


class Backend(enum.StrEnum):
    """What holds a morsel's memory."""

    MORSELFS = "morselfs"
    TMPFS = "tmpfs"


class Huge(enum.StrEnum):
    """When a morsel gets huge leaves. The members are in the order of MORSEL_HUGE_*."""

    NEVER = "never"
    WITHIN_SIZE = "within_size"
    ALWAYS = "always"


class Rights(enum.IntFlag):
    """What a morsel or a grant permits. All have READ."""

    READ = 1
    WRITE = 2
    GRANT = 4
    SNAPSHOT = 8


class Range(NamedTuple):
    """Bytes of a morsel."""

    offset: int
    length: int


@dataclass(frozen=True)
class Stat:
    """A morsel's status, with the fields that struct morsel_stat has under these names."""

    start: int
    length: int
    rights: Rights
    order: int
    frames: int
    tables: int
    mirror_tables: int
    attachments: int
    huge_leaves: int
    pool: int
    interfaces: int


@dataclass(frozen=True)
class GrantInfo:
    """A live grant. Its length is None if it has no end, and its depth 0 if it is a direct one."""

    number: int
    offset: int
    length: int | None
    rights: Rights
    depth: int
