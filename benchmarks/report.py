"""Times building and opening the report of a dataset of the paper's size.

python -m benchmarks.report [--shots 400] [--resolution 1024]

Every shot is a hard link to one synthetic shot.
"""

import time
from pathlib import Path

import typer

from farm.report.build import write_report
from lightdata.filesystem import temporary_directory
from tests.support.browser import Browser, find_chromium
from tests.support.synthetic import write_dataset

from .large_dataset import replicate_shot

_CAMERA_COUNT, _FRAME_COUNT, _SLIDER_MOVE_COUNT = 10, 9, 20


def _time_page(browser: Browser, page_path: Path) -> None:
    def read_cpu_seconds() -> float:
        metrics = browser.send_command("Performance.getMetrics")["metrics"]
        return next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")

    browser.send_command("Performance.enable", timeDomain="threadTicks")
    start_time = time.monotonic()
    browser.open_page(page_path)
    open_cpu_seconds = read_cpu_seconds()
    open_seconds = time.monotonic() - start_time
    print(f"opening: {open_seconds:.2f} s, {open_cpu_seconds:.2f} CPU s in the main thread")
    for move in range(_SLIDER_MOVE_COUNT):
        browser.evaluate_script(f"getElement('stops').value = {move / 10}; drawFrame()")
    seconds_per_move = (read_cpu_seconds() - open_cpu_seconds) / _SLIDER_MOVE_COUNT
    print(f"moving a slider: {1000 * seconds_per_move:.0f} CPU ms")


def main(shots: int = 400, resolution: int = 1024) -> None:
    with temporary_directory() as root:
        directory = root / "dataset"
        replicate_shot(write_dataset(directory, 1, _CAMERA_COUNT, _FRAME_COUNT, resolution), shots)
        print(f"{shots * _CAMERA_COUNT * _FRAME_COUNT:,} frames at {resolution} px")
        for label in ("first run", "second run"):
            wall_start, cpu_start = time.monotonic(), time.process_time()
            page_path, _, previews = write_report(str(directory))
            seconds, cpu_seconds = time.monotonic() - wall_start, time.process_time() - cpu_start
            print(f"{label}: {seconds:.1f} s, {cpu_seconds:.1f} CPU s")
        page_kb = page_path.stat().st_size / 1e3
        report_mb = sum(path.stat().st_size for path in page_path.parent.rglob("*")) / 1e6
        print(f"page: {page_kb:.0f} kB; {len(previews)} views: {report_mb:.0f} MB")
        if executable := find_chromium():
            browser = Browser(executable, root / "profile")
            try:
                _time_page(browser, page_path)
            finally:
                browser.close()


if __name__ == "__main__":
    typer.run(main)
