"""A dataset reader that rejects incomplete copies, and noise that the recipe did not ask for."""

import copy
import os
from typing import Self

from lightdata.errors import LumifarmError
from lightdata.layout import ViewId
from lightdata.reader import Dataset, View
from lightdata.records import Split
from lightdata.status import IncompleteDatasetError
from trainer.data.config import DatasetChecks

PROBED_VIEW_COUNT = 16


class CheckedDataset(Dataset):
    """The finished views of all splits. Views that are not rendered yet are no error."""

    def __init__(self, location: str | os.PathLike[str], checks: DatasetChecks) -> None:
        try:
            super().__init__(location, allow_incomplete=checks.allow_incomplete)
        except IncompleteDatasetError as error:
            raise LumifarmError(
                f"{error.problem}; finish the copy, or skip those views with "
                "--set data.allow_incomplete=true (for eval: --allow-incomplete)"
            ) from None
        self._all_view_ids = self.view_ids
        self._allow_noisy = checks.allow_noisy or self.manifest.recipe.get("denoise") is False
        # Fail at startup without reading every record. `read_view` checks the others on use.
        for view in self.view_ids[:: len(self) // PROBED_VIEW_COUNT + 1]:
            self.read_view(view)

    def select_split(self, split: Split) -> Self:
        """Return a reader of the views in `split`, which shares this reader's store."""
        dataset = copy.copy(self)
        dataset.view_ids = [
            view for view in self._all_view_ids if self.manifest.get_split(view.shot) == split
        ]
        return dataset

    def read_view(self, view: ViewId) -> View:
        result = super().read_view(view)
        if not (result.record.denoised or self._allow_noisy):
            raise LumifarmError(
                f"view {view.key} of {self.store.location} was not denoised, and its recipe does "
                "not say `denoise = false`; render it with a Blender that has a denoiser, or "
                "accept the noise with --set data.allow_noisy=true (for eval: --allow-noisy)"
            )
        return result
