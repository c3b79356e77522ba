"""The review page in Debian's Firefox, which Playwright cannot drive."""

import shutil

import pytest
from review_page import SCENE, stored, write_rows
from selenium import webdriver
from selenium.common.exceptions import NoSuchElementException, StaleElementReferenceException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

# With no names resolved, it reaches nothing but the address that it is given.
QUIET = {
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.proxy.type": 0,
}


@pytest.fixture
def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox-esr")
    options.add_argument("-headless")
    for name, value in QUIET.items():
        options.set_preference(name, value)
    with webdriver.Firefox(options, webdriver.FirefoxService(shutil.which("geckodriver"))) as browser:
        browser.set_window_size(1366, 850)
        yield browser


def test_correcting_filtering_and_zooming(entiflow, serve, scenes, firefox, tmp_path):
    write_rows(tmp_path / "in.jsonl", [SCENE, *scenes(5)])
    entiflow("annotate", "in.jsonl", "-o", "out")

    def find(selector):
        return firefox.find_element(By.CSS_SELECTOR, selector)

    def await_text(selector, text):
        passing = (NoSuchElementException, StaleElementReferenceException)
        WebDriverWait(firefox, 60, 0.05, passing).until(lambda _: text in find(selector).text, f"{selector}: {text}")

    def mention(phrase):
        return firefox.find_element(By.XPATH, f"//*[@data-mention][text()='{phrase}']")

    def press(*keys):
        ActionChains(firefox).send_keys(*keys).perform()

    with serve("out") as url:
        firefox.get(url)
        await_text("#title", "dogs")
        mention("A puppy").click()
        await_text("#tools", "Split off")
        press("s")
        await_text("#tools", "the larger entity")
        mention("a park").click()
        await_text("#entities", "park · 100%")
        assert mention("A puppy").get_attribute("data-entity") == mention("A brown dog").get_attribute("data-entity")
        press("u")
        await_text("#changes", "Not any more")
        press("y")
        await_text("#corrections", "is a subset of")
        find(".region[data-region='2'] rect").click()
        await_text("#corrections", "gains frisbee #2")

        start, end = mention("a frisbee"), mention("a park")
        drag = (
            ActionChains(firefox).move_to_element_with_offset(start, 4 - start.size["width"] // 2, 0).click_and_hold()
        )
        drag.move_to_element_with_offset(end, end.size["width"] // 2 - 10, 0).release().perform()
        await_text("#tools", "and remove “a park”")
        press("e")
        await_text("#corrections", "is “a frisbee in a park”")

        width = find(".region rect").rect["width"]
        press("+")
        assert find(".region rect").rect["width"] > 1.5 * width
        firefox.save_screenshot(tmp_path / "firefox.png")

        find("#type").send_keys("animals")
        press(Keys.ESCAPE, Keys.ARROW_RIGHT)
        await_text("#title", "0")
        firefox.refresh()
        await_text("#title", "0")
        assert find("#type").get_attribute("value") == "animals"
    assert [kind for _, kind in stored(tmp_path)] == ["subset", "undo", "redo", "link", "span"]
