"""The site's file, and its digest as it is now."""

from collections.abc import Callable
from typing import TypeVar

from evenhand_client.data_file import DataFile, Version
from evenhand_client.site.policy import SitePolicy
from evenhand_core.errors import InputError, StorageError

T = TypeVar("T")


class SiteFile(DataFile):
    _hashed: tuple[Version, SitePolicy, str] | None = None

    def digest(self, policy: SitePolicy) -> str:
        """Return `policy.digest_of` the file, which is read again only if it may have changed."""
        with self.unchanged() as version:
            if self._hashed and self._hashed[:2] == (version, policy):
                return self._hashed[2]
            was_at_rest = version.is_at_rest
            try:
                digest = policy.digest_of(self.path)
            except InputError as error:  # The disk failed it, since hashing has no other fault.
                raise StorageError(str(error)) from None
        self._hashed = (version, policy, digest) if was_at_rest else None
        return digest

    def read(self, policy: SitePolicy, digest: str, parse: Callable[[], T]) -> T:
        """Return what `parse` makes of the file, provided that it had this digest all the while."""
        with self.unchanged():
            try:
                return parse()
            finally:
                if self.digest(policy) != digest:
                    raise self.being_written()
