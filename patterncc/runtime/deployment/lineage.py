"""The forest of revisions in a history, in which the past of one PLC is the path to a root."""

from collections.abc import Iterator, Mapping
from itertools import pairwise

from patterncc.runtime.deployment.backups import Backup, PlcAddress, Revision, RevisionReference


class RevisionForest:
    def __init__(self, backups: Mapping[str, Backup]) -> None:
        """Index the revisions of `backups`, which are by file name, the newest first."""
        self.revisions = {
            RevisionReference(file_name, revision.revision_id): revision
            for file_name, backup in backups.items()
            for revision in backup.revisions
        }

    def find_revisions(self, file_name: str) -> dict[RevisionReference, Revision]:
        return {
            reference: revision
            for reference, revision in self.revisions.items()
            if reference.file_name == file_name
        }

    def iterate_lineage(self, start: RevisionReference | None) -> Iterator[RevisionReference]:
        """Yield `start` and its predecessors, the latest first. An edited file may form a loop."""
        visited = set()
        while start and start not in visited:
            yield start
            visited.add(start)
            start = self.revisions[start].previous if start in self.revisions else None

    def find_last_for_address(self, address: PlcAddress) -> RevisionReference | None:
        """Return the revision last seen at `address`.

        Return None if the address has led to several PLCs, or its PLC has moved to another.
        """
        observations = sorted(
            (observation.time, observation.follows_upload, reference)
            for reference, revision in self.revisions.items()
            for observation in revision.observations
            if observation.address.matches_address(address)
        )
        references = [reference for _, _, reference in observations]
        if not references or not self._is_still_installed(references[-1]):
            return None
        is_one_plc = all(old in self.iterate_lineage(new) for old, new in pairwise(references))
        return references[-1] if is_one_plc else None

    def find_current_files(self) -> set[str]:
        """Return the backups that some PLC is thought to hold now, and the latest export."""
        observed = (key for key, revision in self.revisions.items() if revision.observations)
        exports = [key for key, revision in self.revisions.items() if revision.origin == "export"]
        installed = filter(self._is_still_installed, observed)
        return {reference.file_name for reference in (*installed, *exports[:1])}

    def _is_still_installed(self, reference: RevisionReference) -> bool:
        """Return whether more PLCs have received this revision than have had it replaced."""
        successors = (
            revision for revision in self.revisions.values() if revision.previous == reference
        )
        arrival_count = max(1, _count_uploads(self.revisions[reference]))
        return arrival_count > sum(map(_count_uploads, successors))


def _count_uploads(revision: Revision) -> int:
    return sum(observation.follows_upload for observation in revision.observations)
