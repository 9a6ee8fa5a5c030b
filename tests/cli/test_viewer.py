"""Reports and the pages of exams, driven in headless Chromium."""

import json
import re
import shutil

import nibabel
import numpy as np
import pytest
from runs import QUICK, table, write_table

pytestmark = pytest.mark.long

AWKWARD = ['<img src=x onerror="alert(1)">', "</script><script>alert(2)</script>", "\"'&amp;{{ name }}", "../ü"]
OVERLAY = """figure => {
  const copy = new OffscreenCanvas(800, 800).getContext("2d");
  copy.drawImage(figure.querySelector("canvas"), 0, 0);
  const { data } = copy.getImageData(0, 0, 800, 800);
  const places = [...Array(640000).keys()].filter((place) => data[4 * place + 3]);
  const mean = (of) => places.reduce((sum, place) => sum + of(place), 0) / places.length / 800;
  return { share: places.length / 640000, x: mean((place) => place % 800), y: mean((place) => place / 800) };
}"""


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """The lesion lies at the patient's front and right, in slices 2 and 3 of 6."""
    folder, generator, rows = tmp_path_factory.mktemp("viewer"), np.random.default_rng(0), []
    for exam in range(16):
        mask = np.zeros((32, 32, 6), np.uint8)
        mask[20 : 26 + 3 * (exam % 2), 21:29, 1:3] = 1
        volumes = {
            f"path_{name}": generator.normal(60 + gain * mask, 5).astype(np.float32)
            for name, gain in (("t1", 120.0), ("t2", 60.0))
        }
        row = {
            "id": AWKWARD[exam - 12] if exam >= 12 else exam,
            "split": "train" if exam < 10 else "valid",
            "large": exam % 2,
        }
        for name, values in (volumes | {"mask": mask}).items():
            nibabel.Nifti1Image(values, np.diag([1.0, 1, 4, 1])).to_filename(folder / f"{name}{exam}.nii")
            row[name] = f"{name}{exam}.nii"
        rows.append(row | {"site": AWKWARD[exam // 2 % 2]})
    return write_table(folder / "exams.csv", rows)


@pytest.fixture(scope="module")
def with_masks(mri, data):
    network = ["--encoder", "resunet", "--widths", "8,8", "--size", 32, "--spacing", 1, "--precision", "fp32"]
    learning = ["--epochs", 12, "--batch-size", 1, "--augment", 0, "--by", "site"]
    mri("fit", data, "--task", "large", "--with-masks", *network, *learning, "--out", data.parent / "masks")
    return data.parent / "masks"


@pytest.fixture(scope="module")
def browser(peer, installed):
    program = installed("chromium")
    with peer("playwright.sync_api").sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=["--host-resolver-rules=MAP * ~NOTFOUND"])


@pytest.fixture
def page(browser):
    """It fails the test on any message, dialog, or request beyond the file itself."""
    page = browser.new_page()
    page.complaints = []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: page.complaints.append(str(what)))
    page.on(
        "request",
        lambda own: own.is_navigation_request() or own.url.startswith("data:") or page.complaints.append(own.url),
    )
    yield page
    page.close()
    assert page.complaints == []


def wait_for_slice(figure, number):
    figure.locator(".place", has_text=f"slice {number} of 6").wait_for(timeout=10000)


def show_only(figure, name):
    """Returns what is then drawn."""
    for label in figure.locator(".layers label").all():
        label.locator("input").set_checked(label.inner_text().strip() == name)
    figure.evaluate("figure => figure.querySelector('input').oninput()")
    return figure.evaluate(OVERLAY)


def drive(page, figure, layers):
    """Each layer lies on the lesion: at the picture's upper left, since the patient's right is on its left."""
    assert [figure.locator(f".{side}").inner_text() for side in ("left", "top", "right", "bottom")] == list("RALP")
    figure.locator("input[type=range]").fill("0")
    wait_for_slice(figure, 1)
    picture = figure.locator("img").get_attribute("src")
    assert show_only(figure, "True mask")["share"] == 0
    figure.locator(".screen").hover()
    page.mouse.wheel(0, 100)
    wait_for_slice(figure, 2)
    assert figure.locator(".place").inner_text().endswith("S 4.0 mm")
    assert figure.locator("img").get_attribute("src") != picture
    for name in layers:
        drawn = show_only(figure, name)
        assert drawn["share"] > 0.003 and (drawn["x"], drawn["y"]) == pytest.approx((0.25, 0.22), abs=0.1), name
    assert show_only(figure, "nothing")["share"] == 0
    picture = figure.locator("img").get_attribute("src")
    figure.locator("select").select_option("t2")
    figure.locator("input[type=range]").fill("1")
    figure.evaluate("figure => figure.querySelector('input').oninput()")
    assert figure.locator("img").get_attribute("src") != picture


def test_a_reports_cases_scroll_and_keep_their_ids_as_text(page, with_masks, tmp_path):
    page.goto((with_masks / "report.html").as_uri())
    assert set(AWKWARD) <= set(page.locator("figcaption b").all_inner_texts())
    assert page.locator("script").count() == 1 and AWKWARD[0] in page.locator("#subgroups").text_content()
    drive(page, page.locator(".viewer").first, ["True mask", "Predicted mask"])

    assert page.locator(".lead").first.bounding_box()["y"] < 200 > page.locator("#summary svg").bounding_box()["y"]
    assert not page.locator("#checklist table").is_visible()
    assert all(page.locator(link.get_attribute("href")).count() == 1 for link in page.locator("a").all())
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 672, "height": 1000})  # A4 within its margins
    assert (
        page.locator("#checklist table").is_visible() and page.evaluate("document.documentElement.scrollWidth") == 672
    )


def test_each_exam_gets_a_page_also_from_labels_that_were_learned_with_masks(mri, page, data, with_masks, tmp_path):
    mri("predict", with_masks, data, "--split", "valid", "--explain", tmp_path / "why", "--out", tmp_path / "new.csv")
    files = sorted(tmp_path.glob("why/exams/*/index.html"))
    assert len(files) == 6 and not list(tmp_path.glob("why/exams/*/.*"))
    rows = {row["id"].removeprefix("'"): row for row in table(tmp_path / "new.csv")}
    for file in files:
        page.goto(file.as_uri())
        row, said = rows.pop(page.locator("h1").inner_text()), page.locator("#summary").inner_text()
        call = "positive" if row["large_call"] == "1" else "negative"
        assert f"large: called {call}; probability = {float(row['large_prob']):.3g}" in said
        assert "validated-on" in said and re.search(r"class 1: [\d.]+ ml", said)
    drive(page, page.locator(".viewer"), ["True mask", "Predicted mask", "Heat map"])


def test_a_classifiers_heat_map_turns_on_and_off(mri, page, data, tmp_path):
    mri("fit", data, *QUICK, "--task", "large", "--epochs", 1, "--out", tmp_path / "run")
    page.goto((tmp_path / "run/report.html").as_uri())
    figure = page.locator(".viewer").first
    assert show_only(figure, "Heat map")["share"] > 0 == show_only(figure, "nothing")["share"]


def test_the_pictures_of_an_earlier_release_are_still_shown(mri, page, with_masks, tmp_path):
    run = shutil.copytree(with_masks, tmp_path / "run")
    exhibits = json.loads((run / "report.json").read_text())
    pictures = [own["picture"] for own in exhibits["cases"][0]["view"]["series"][0]["slices"][:2]]
    old = {
        "id": "7",
        "verdict": "Missed",
        "detail": "",
        "place": "slice 2 of 6",
        "directions": list("RAL"),
        "pictures": pictures,
    }
    (run / "report.json").write_text(json.dumps(exhibits | {"cases": [old]}))
    mri("report", run)
    page.goto((run / "report.html").as_uri())
    page.locator("select").select_option("scan")
    page.locator(f'img[src="{pictures[0]}"]').wait_for(timeout=10000)
    assert page.locator(".top").inner_text() == "A"


def test_the_watch_sees_a_request(page, with_masks, tmp_path):
    (tmp_path / "leaky.html").write_text(
        (with_masks / "report.html").read_text().replace("<main>", '<main><img src="other.png">')
    )
    page.goto((tmp_path / "leaky.html").as_uri())
    assert "other.png" in str(page.complaints)
    page.complaints.clear()
