"""A pipeline's scores on evaluation cases, and those of a baseline that copies the input."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from torch import Tensor

from trainer.data.controls import Controls
from trainer.imaging.grid import create_image_grid
from trainer.imaging.resizing import fit_shape, resize_tensor
from trainer.imaging.tensors import to_array
from trainer.lightmover.eval_cases import EvalCase
from trainer.lightmover.metrics import Similarity, apply_best_global_gain, compute_psnr
from trainer.lightmover.pipeline import LightMoverPipeline

PIXELS_PER_BATCH = 1 << 19
GRID_CELL_SIZE_RANGE = (128, 256)


@dataclass
class Scores:
    # by task, case name and metric
    by_case: dict[str, dict[str, dict[str, float]]] = field(default_factory=dict)
    examples: list[tuple[str, list[np.ndarray]]] = field(default_factory=list)

    def add_case(
        self, case: EvalCase, result: Tensor, similarities: Sequence[Similarity], max_examples: int
    ) -> None:
        photo, truth = case.request.photo, case.truth
        scores = {
            "psnr": compute_psnr(result, truth),
            "psnr_copy": compute_psnr(photo, truth),
            "psnr_global_gain": compute_psnr(apply_best_global_gain(photo, truth), truth),
        }
        for similarity in similarities:
            result_score, copy_score = similarity([result, photo], truth, case.request.controls)
            scores |= {similarity.kind: result_score, f"{similarity.kind}_copy": copy_score}
        cases = self.by_case.setdefault(case.task, {})
        if len(cases) < max_examples:
            height, width = photo.shape[-2:]
            shape = fit_shape(
                int(np.clip(max(height, width), *GRID_CELL_SIZE_RANGE)), width / height, 1
            )
            row = [to_array(resize_tensor(image, shape)) for image in (photo, result, truth)]
            self.examples.append((case.task, row))
        cases[case.name] = scores

    def compute_means(self) -> dict[str, dict[str, float]]:
        return {
            task: {
                name: float(np.mean([scores[name] for scores in cases.values()]))
                for name in next(iter(cases.values()))
            }
            for task, cases in self.by_case.items()
        }

    def create_example_grid(self) -> np.ndarray:
        labels, rows = zip(*self.examples, strict=True)
        return create_image_grid(rows, ["input", "result", "truth"], labels)


def edit_cases(
    pipeline: LightMoverPipeline, cases: Iterable[EvalCase], size: int | None = None
) -> Iterator[tuple[EvalCase, Tensor]]:
    """Yield each case with the pipeline's result. The index of a case seeds its noise."""
    for shape, group in itertools.groupby(enumerate(cases), lambda item: item[1].truth.shape):
        working_size = size or pipeline.get_working_size(max(shape[1:]))
        batch_size = max(1, min(32, PIXELS_PER_BATCH // max(working_size**2, shape[1] * shape[2])))
        while batch := list(itertools.islice(group, batch_size)):
            seeds, batch_cases = zip(*batch, strict=True)
            results = pipeline.edit_batch([case.request for case in batch_cases], seeds, size=size)
            yield from zip(batch_cases, results, strict=True)


def shuffle_controls(
    cases: Iterable[EvalCase], controls: Sequence[tuple[str, Controls]], within_task: bool
) -> Iterator[EvalCase]:
    """Yield each case with another case's controls. `controls` lists them in case order."""
    groups = defaultdict(list)
    for index in np.random.default_rng(0).permutation(len(controls)).tolist():
        groups[controls[index][0] if within_task else ""].append(index)
    partner_index = {
        index: group[position - 1]
        for group in groups.values()
        for position, index in enumerate(group)
    }
    for index, case in enumerate(cases):
        request = replace(
            case.request, controls=controls[partner_index[index]][1], source_mask=None
        )
        yield replace(case, request=request)
