"""``index.html`` in a real browser, opened as a plain file."""

import numpy as np
from playwright.sync_api import expect

from wrbmlib.files.outputs import Labelled
from wrbmlib.files.results import Run, write_results

CLASSES = ["background", "</script><img src=x onerror=alert(1)>", "$rust"]
ODD = "<b>'\"$count #%.png"


def test_sorting_filtering_fading_and_enlarging(page, tmp_path):
    def label(photo, number):
        mask = np.zeros((20, 30), np.uint8)
        mask[: 1 + number // 20] = 1 if number % 50 == 0 else 2
        return Labelled(mask, number / 300)

    names, errors = [*(f"{k}.png" for k in range(299)), ODD], []
    tasks = [(np.full((20, 30, 3), 200, np.uint8), k) for k in range(300)]
    write_results(tmp_path, Run("", CLASSES, "tags unknown", label), dict.fromkeys(names), tasks)
    for event in ("pageerror", "dialog", "requestfailed"):
        page.on(event, lambda what: errors.append(what))
    page.goto((tmp_path / "index.html").as_uri())
    shown, large = page.locator("main b"), page.locator("dialog b")
    expect(shown).to_have_count(120)
    assert shown.all_inner_texts()[:3] == [ODD, "298.png", "297.png"]
    page.wait_for_function("[...document.images].slice(0, 2).every(image => image.naturalWidth === 30)")
    page.keyboard.press("End")
    expect(shown).to_have_count(240)

    page.select_option("#class", label=CLASSES[1])
    expect(shown).to_have_text([f"{k}.png" for k in range(250, -1, -50)])
    page.select_option("#order", "name")
    expect(shown).to_have_text([f"{k}.png" for k in range(0, 251, 50)])
    page.select_option("#order", "area")
    page.fill("#name", "50")
    expect(shown).to_have_text(["250.png", "150.png", "50.png"])

    page.locator("main a").first.click()
    page.keyboard.press("ArrowRight")
    expect(large).to_have_text("150.png")
    assert page.locator("dialog img").first.bounding_box()["height"] > 600
    page.locator("dialog .fade").fill("1")
    expect(page.locator("dialog img").last).to_have_css("opacity", "1")
    page.keyboard.press("Escape")
    expect(large).to_be_hidden()
    assert not errors
