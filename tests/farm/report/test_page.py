"""The report page, opened in Chromium from a file:// URL."""

import colorsys
import json
import shutil

import numpy as np
import pytest

from farm.report.build import write_report
from lightdata import Dataset, exposure, kelvin_to_rgb, relight, tone_map
from lightdata.commit import commit_view
from lightdata.layout import ViewId
from lightdata.photometry import GAMMA, normalize_luminance, to_bytes
from lightdata.shards import pack_shard
from tests.farm.report.conftest import MARKUP
from tests.support.browser import Browser, find_chromium
from tests.support.synthetic import encode_exr, write_dataset


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not (executable := find_chromium()):
        pytest.skip("install Chromium, or set LUMIFARM_CHROMIUM to it")
    browser = Browser(executable, tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture(scope="module")
def report_path(faulty_dataset_directory, tmp_path_factory):
    return write_report(
        str(faulty_dataset_directory), tmp_path_factory.mktemp("report") / "a <b> #1 é%20"
    )[0]


@pytest.fixture
def page(browser, report_path):
    browser.open_page(report_path)
    yield browser
    assert browser.get_events("Runtime.exceptionThrown") == []


def set_inputs(page, **values):
    page.evaluate_script(
        f"for (const [id, value] of Object.entries({json.dumps(values)})) {{"
        "getElement(id).value = value;"
        "getElement(id).dispatchEvent(new Event('input', {bubbles: true})); }"
    )
    page.wait_until_idle()


def click_element(page, selector):
    page.evaluate_script(f"document.querySelector({json.dumps(selector)}).click()")
    page.wait_until_idle()


def navigate_by_script(page, script):
    listen = "addEventListener('hashchange', () => resolve())"
    page.evaluate_script(f"new Promise((resolve) => {{ {listen}; {script} }})")
    page.wait_until_idle()


def get_texts(page, selector):
    return page.evaluate_script(
        f"[...document.querySelectorAll('{selector}')].map((e) => e.textContent)"
    )


def read_canvas(page):
    size = page.evaluate_script("settings.previewSize")
    pixels = f"getElement('image').getContext('2d').getImageData(0, 0, {size}, {size}).data"
    return np.reshape(page.evaluate_script(f"[...{pixels}]"), (size, size, 4))[..., :3]


def assert_canvas_equals(page, image, white):
    assert np.abs(read_canvas(page) - to_bytes(tone_map(image, white))).max() <= 1


def test_sliders_follow_the_relighting_law(page, faulty_dataset_directory):
    frames = Dataset(faulty_dataset_directory)[0].frames
    white = exposure(frames[0].relit())
    assert_canvas_equals(page, frames[0].relit(), white)
    set_inputs(page, frame=2, alpha=0.35, stops=1.5, kelvin=2700)
    assert get_texts(page, "#key") == ["s000000_v00_f002"]
    assert_canvas_equals(page, frames[2].relit(0.35, 2**1.5, kelvin_to_rgb(2700)), white)
    set_inputs(page, frame=3, alpha=0, stops=-4, hue=200, exposure=2)
    blue = normalize_luminance(np.array(colorsys.hsv_to_rgb(200 / 360, 0.7, 1)) ** GAMMA)
    assert_canvas_equals(page, frames[3].relit(0, 1 / 16, blue), white / 4)
    click_element(page, "#presets button")
    assert_canvas_equals(page, frames[3].relit(), white)


def test_layers_masks_and_boxes_are_drawn(page, faulty_dataset_directory):
    view = Dataset(faulty_dataset_directory)[0]
    frame = view.frames[0]
    white = exposure(frame.relit())
    layers = {"ambient": frame.ambient(), "direct": frame.direct(), "plate": view.plate.ambient()}
    for layer, image in (layers | {"relit": frame.relit()}).items():
        click_element(page, f"[value={layer}]")
        assert_canvas_equals(page, image, white)
    unmasked = read_canvas(page)
    click_element(page, "#mask")
    assert np.array_equal((read_canvas(page) != unmasked).any(-1), frame.mask())
    click_element(page, "#box")
    drawn_box = page.evaluate_script(
        """(() => {
          const { data } = getElement("overlay").getContext("2d").getImageData(0, 0, 1024, 1024);
          const xs = [], ys = [];
          for (let i = 0; i < 1 << 20; i++) {
            if (data[4 * i + 3] === 255) xs.push(i % 1024), ys.push(i >> 10);
          }
          return [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
        })()"""
    )
    assert tuple(round(value / 32) for value in drawn_box) == frame.record.box


def test_markup_is_escaped_and_all_requests_are_local(page, report_path):
    navigate_by_script(page, "location.hash = 's000000_v01_f000'")
    assert get_texts(page, "#details dd")[:2] == [MARKUP, MARKUP]
    assert get_texts(page, "#viewer-warning") == [f"Excluded from pairs: hidden {MARKUP}"]
    assert get_texts(page, "#rejects summary") == [
        f"1 {prefix} {MARKUP}" for prefix in ("dark", "ValueError:", "hidden")
    ]
    assert get_texts(page, "#credits td")[1:5] == [MARKUP, MARKUP, MARKUP, "javascript:ran=1"]
    assert get_texts(page, "#credits a") == ["https://a.test"]
    assert get_texts(page, ".rows span")[0] == get_texts(page, ".card span")[0] == MARKUP
    assert page.evaluate_script("[document.title, window.ran ?? 0, document.images.length]") == [
        "a <b> #1 é%20 · Lumifarm",
        0,
        6,
    ]
    requested_urls = [
        event["request"]["url"] for event in page.get_events("Network.requestWillBeSent")
    ]
    assert all(url.startswith((report_path.parent.as_uri(), "data:")) for url in requested_urls)
    assert not any("s000001_v00_f" in url for url in requested_urls), "passes load only when shown"


def test_gallery_filters_and_opens_views(page, faulty_dataset_directory):
    assert get_texts(page, "#totals b")[:5] == ["24", "17", "6", "2", "1"]
    set_inputs(page, filter=" PUCK train")
    assert get_texts(page, ".card:not([hidden]) b") == ["puck", "puck"]
    navigate_by_script(page, "document.querySelector('.card:not([hidden])').click()")
    navigate_by_script(page, "getElement('next').click()")
    page.evaluate_script("dispatchEvent(new KeyboardEvent('keydown', {key: 'ArrowLeft'}))")
    page.wait_until_idle()
    assert get_texts(page, "#key") == ["s000002_v01_f003"]
    assert page.evaluate_script("getElement('fixture-controls').disabled")
    frames = Dataset(faulty_dataset_directory).read_view(ViewId(2, 1)).frames
    assert_canvas_equals(page, frames[3].ambient(), exposure(frames[0].ambient()))


def test_downsampled_passes_keep_their_dynamic_range(browser, tmp_path):
    dataset = Dataset(write_dataset(tmp_path, shots=1, cameras=1, frames=1))
    record, mask = dataset[0].record, dataset[0].frames[0].read("mask.png")
    blocks = 2 ** np.random.default_rng(0).uniform(-14, 14, (2, 16, 16, 3))
    ambient, direct = blocks.repeat(2, 1).repeat(2, 2) * np.tile([[0.5], [1.5]], (16, 1))
    files = {"ambient.exr": encode_exr(ambient), "direct.exr": encode_exr(direct), "mask.png": mask}
    for name in (ViewId(0, 0).record, ViewId(0, 0).shard):
        dataset.store.delete(name)
    commit_view(dataset.store, record, pack_shard(record, {None: files, 0: files}, 32))

    browser.open_page(write_report(str(tmp_path), preview_size=16)[0])
    decoded = np.reshape(
        browser.evaluate_script("[...passes.ambient, ...passes.direct]"), blocks.shape
    )
    np.testing.assert_allclose(decoded, blocks, rtol=0.006)
    set_inputs(browser, alpha=2, stops=4)
    assert_canvas_equals(browser, relight(*blocks, 2, 16), exposure(dataset[0].frames[0].relit()))

    shutil.rmtree(tmp_path / "report" / "previews")
    browser.open_page(tmp_path / "report" / "index.html")
    assert (
        "Keep the previews directory next to this page" in get_texts(browser, "#viewer-warning")[0]
    )
