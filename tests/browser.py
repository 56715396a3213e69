"""Headless Chromium, for the tests and the benchmarks."""

import os
import shutil
from contextlib import contextmanager

PROGRAMS = {name: shutil.which(name) for name in ("chromium", "chromedriver")}
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--window-size=1440,1000",
]


def flags():
    """Chromium will not start its sandbox as root."""
    return FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else [])


@contextmanager
def chromium():
    from selenium import webdriver
    from selenium.webdriver.chrome.service import Service

    options = webdriver.ChromeOptions()
    options.binary_location = PROGRAMS["chromium"]
    for flag in flags():
        options.add_argument(flag)
    driver = webdriver.Chrome(service=Service(PROGRAMS["chromedriver"]), options=options)
    try:
        yield driver
    finally:
        driver.quit()
