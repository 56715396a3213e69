"""The graphical formats: folded stacks, and svg and html in a real browser."""

import re
import shlex
from xml.etree import ElementTree

import perfdata
import pytest
from browser import PROGRAMS, chromium
from harness import assert_share, build_id_of, needs_program, run, stripped, symbols_of

# The workload's heavy function gets a name that would end a script, a comment and a CDATA section.
HOSTILE = "</script><img src=x onerror=\"document.title='x'\">]]><!--&amp;{{data}}"
ENTER, ESCAPE, TAB, UP, DOWN = "\ue007", "\ue00c", "\ue004", "\ue013", "\ue015"
SECONDS = 0.4


class Page:
    def __init__(self, driver, path):
        self.driver = driver
        driver.get("about:blank")
        driver.get(path.as_uri())

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def one(self, selector):
        """Waits for an element, because the page shows a linked part some time after the click."""
        from selenium.webdriver.support.wait import WebDriverWait

        return WebDriverWait(self.driver, 60, 0.02).until(lambda _: self.all(selector))[0]

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
        return self.driver.execute_script(script, selector)

    def press(self, *keys):
        from selenium.webdriver import ActionChains

        ActionChains(self.driver).send_keys(*keys).perform()

    def tab_to(self, element):
        for _ in range(30):
            if self.driver.execute_script(
                "return document.activeElement === arguments[0]", element
            ):
                return
            self.press(TAB)
        pytest.fail("Tab does not reach it")

    def box(self, name):
        names = [tip.split("\n")[0] for tip in self.texts(".boxes title")]
        return self.one(f".boxes g:nth-child({names.index(name) + 1}) rect")

    def share(self, name):
        """Returns a frame's fraction of the flame graph's width, or 0 if it is hidden."""
        return self.box(name).rect["width"] / self.box("all").rect["width"]

    def brightness(self, selector, style):
        colour = self.one(selector).value_of_css_property(style)
        return sum(int(part) for part in re.findall(r"\d+", colour)[:3]) / (3 * 255)

    def prefer(self, scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})


@pytest.fixture(scope="module")
def driver():
    pytest.importorskip("selenium")
    if not all(PROGRAMS.values()):
        pytest.skip("chromium and chromedriver are not installed")
    with chromium() as started:
        yield started


@pytest.fixture
def visit(driver):
    yield lambda path: Page(driver, path)
    # The browser logs any exception, network request or Content Security Policy violation.
    assert driver.get_log("browser") == []


@pytest.fixture(scope="module")
def workload(build, products):
    renamed = products / "split"
    run(
        "objcopy",
        "--redefine-sym",
        "heavy=" + HOSTILE.replace("=", "\x01"),
        build("split", "-g"),
        renamed,
    )
    # objcopy splits its argument at the first "=", so the name's "=" is patched in afterwards.
    data = renamed.read_bytes()
    renamed.write_bytes(data.replace(HOSTILE.replace("=", "\x01").encode(), HOSTILE.encode()))
    return renamed


@pytest.fixture(scope="module")
def draw(kprof, workload, products):
    drawn = {}

    def draw_once(kind, *options):
        if (kind, options) not in drawn:
            path = drawn[kind, options] = products / f"{len(drawn)}.{kind}"
            kprof("-f", kind, "-o", path, *options, "--", workload, SECONDS)
        return drawn[kind, options]

    return draw_once


def test_folded_stacks_have_the_split(draw):
    lines = [line.rsplit(" ", 1) for line in draw("folded").read_text().splitlines()]

    def under(name):
        pattern = rf"split;_start;.*;main;{re.escape(name)}(;|$)"
        return sum(int(count) for stack, count in lines if re.match(pattern, stack))

    assert_share(under(HOSTILE.replace(";", ":")), under("light"), 0.75)


def test_svg_is_whole_without_its_script(draw):
    root = ElementTree.parse(draw("svg")).getroot()
    widths = {}
    for box in root.iterfind(".//{*}g[@data-box]"):
        widths.setdefault(box.findtext("{*}text"), float(box.find("{*}rect").get("width")))
    assert widths[HOSTILE] > 1.5 * widths["light"] > 100
    assert any("Sampled: command split" in text for text in root.itertext())


def test_svg_zooms_and_searches(visit, draw):
    page = visit(draw("svg"))
    share = page.share("light")
    page.box("light").click()
    assert (page.share("light"), page.share(HOSTILE)) == (pytest.approx(1), 0)
    page.press(ESCAPE)
    assert page.share("light") == pytest.approx(share)

    # main calls light, so matching both gives the same share as matching main.
    for typed, name in ("^LIGHT$", "light"), ("^(main|light)$", "main"), ("]]><!--", HOSTILE):
        page.press(ESCAPE, "/", typed)
        assert page.texts(".match title")[0].startswith(name)
        assert float(page.texts("output")[0].split("%")[0]) == pytest.approx(
            100 * page.share(name), abs=0.3
        )
    assert not page.all("img")


def test_svg_by_keyboard(visit, draw):
    page = visit(draw("svg"))
    page.tab_to(page.one(".boxes"))
    for _ in range(10):
        if not page.texts(".remark")[0].startswith(HOSTILE):
            page.press(DOWN)
    assert page.texts(".remark")[0].startswith(HOSTILE)
    page.press(ENTER)
    assert page.share("light") == 0
    page.press(UP, ENTER)
    assert page.texts(".remark")[0].startswith("main") and page.share("light") > 0


def test_page_opens_from_module_to_instruction(visit, draw):
    page = visit(draw("html", "-g"))
    assert len(page.all(".cpus .cpu")) >= 1
    page.one("[data-part=summary] .module-column .link").click()
    assert set(page.texts("[data-part=functions] > :last-child td.module-column")) == {"split"}
    assert page.texts("[data-part=functions] .function-column .link")[:2] == [HOSTILE, "light"]
    page.one("[data-part=functions] .function-column .link").click()

    def hits(where):
        cells = page.texts(f"{where} td:first-child")
        return sum(int(cell.replace(",", "") or 0) for cell in cells)

    own = hits("[data-part=functions] > :last-child .open")
    assert hits(".buckets table > tbody >*") == hits(".listing table > tbody >*") == own > 0
    assert page.all(".listing .hot .loop")
    bucket = page.one(".buckets .link")
    bucket.click()
    reached = int(page.driver.switch_to.active_element.get_attribute("data-at"), 16)
    assert 0 <= reached - int(bucket.text, 16) < 16
    assert any(re.match(r"(spin\.h|split\.c):\d+", line) for line in page.texts(".source .code"))
    assert "turns--" not in page.driver.page_source, "it holds source text"

    page.one(".detail .facts button").click()
    assert [tip.split("\n")[0] for tip in page.texts(".match title")] == [HOSTILE]
    assert not page.all("img") and page.driver.title.startswith("command split")


@needs_program("ld.lld")
def test_page_finds_a_function_by_another_name_of_its_code(kprof, build, visit, scratch):
    job = build("folded", "-O1", "-ffunction-sections", "-fuse-ld=lld", "-Wl,--icf=all", "-DMANY")
    kprof("-f", "html", "-o", scratch / "page.html", "--", job)
    page = visit(scratch / "page.html")
    table = "[data-part=functions] > :last-child"
    page.one("nav [href='#functions']").click()
    page.one(f"{table} td")
    page.press("/", "really_running")
    (found,) = page.texts(f"{table} .link")
    assert found.startswith("unused (or 5 others) shares its code with unused_1;")


def test_page_by_keyboard(visit, draw):
    page = visit(draw("html", "-g"))
    table = "[data-part=functions] > :last-child"
    page.tab_to(page.one("nav [href='#functions']"))
    page.press(ENTER)
    page.one(f"{table} td")  # waits until the table exists
    page.press("/", "^light$|<img")
    assert page.texts(f"{table} .link") == [HOSTILE, "light"]
    page.tab_to(page.one(f"{table} th.hits-column button"))
    page.press(ENTER, ENTER)
    assert page.texts(f"{table} .link") == ["light", HOSTILE]
    page.tab_to(page.one(f"{table} .link"))
    page.press(DOWN, ENTER)
    assert page.texts("[aria-expanded=true]") == [HOSTILE] and page.all(".buckets")
    page.press(ENTER)
    assert not page.all(".buckets")


@pytest.mark.parametrize(
    "kind, background, foreground",
    [
        (("svg",), (".paper", "fill"), (".caption", "fill")),
        (("html", "-g"), (".card", "background-color"), ("td", "color")),
    ],
)
def test_light_and_dark(visit, draw, kind, background, foreground):
    page = visit(draw(*kind))
    page.prefer("dark")
    assert page.brightness(*background) < 0.2 and page.brightness(*foreground) > 0.8
    page.prefer("light")
    assert page.brightness(*background) > 0.8 and page.brightness(*foreground) < 0.2


def test_page_has_notes_and_every_event(visit, draw):
    page = visit(draw("html", "-e", "cpu-clock,task-clock/freq=100/", "--by", "cpu"))
    assert not page.one("nav [href='#flame']").is_displayed()
    assert any("too few to trust" in note for note in page.texts(".note"))
    assert HOSTILE in page.texts("pre")[0]
    before = int(page.texts("td.hits-column")[0].replace(",", ""))
    page.all("#events option")[1].click()
    assert 0 < int(page.texts("td.hits-column")[0]) < before / 3
    page.one("nav [href='#tasks']").click()
    assert page.one("[data-part=tasks] td.cpu-column").text.isdigit()


def test_page_opens_on_an_event_that_has_hits(visit, draw):
    page = visit(draw("html", "-u", "-e", "alignment-faults,cpu-clock"))
    assert page.all("#events option")[1].is_selected()
    assert int(page.texts("td.hits-column")[0].replace(",", "")) > 100


def test_page_runs_only_its_own_scripts(visit, draw, scratch):
    tampered = scratch / "tampered.html"
    extra = "<script>document.title = 'ran'</script></body>"
    tampered.write_text(draw("html", "-g").read_text().replace("</body>", extra))
    page = visit(tampered)
    assert page.driver.title != "ran" and page.all("td")
    assert "Content Security Policy" in page.driver.get_log("browser")[0]["message"]


def test_page_of_no_hits(visit, kprof, scratch):
    path = scratch / "empty.html"
    kprof("-g", "-f", "html", "-o", path, "-e", "cpu-clock", "-F", "1", "--", "true")
    page = visit(path)
    for link in page.all("nav a"):
        link.click()
    assert page.texts(".remark") == ["There is nothing to draw."]


def test_suggestions_lead_to_the_hot_loop_of_a_stripped_library(visit, kprof, build, scratch):
    (scratch / "exports").write_text("{ global: run; local: *; };")
    flags = ("-shared", "-fPIC", f"-Wl,--version-script={scratch}/exports")
    whole = build("plugin", *flags, name="libwork.so")
    start, end = symbols_of(whole)["work"]
    library = stripped(whole, scratch)
    text = kprof("-t", 5, "-w", "p", "--", build("loader"), 0.2, library, cwd=scratch).stdout
    library.unlink()

    def follow(report):
        return run(*shlex.split(report.split("Next: ")[1]), cwd=scratch).stdout

    text = follow(follow(text))
    loop = re.search(rf"sub_{start:x} in libwork.so.*\nHottest loop: ((\S+) to (\S+)),", text)
    assert start < int(loop[2], 16) < int(loop[3], 16) < end
    follow(text)

    page = visit(scratch / "kprof.html")
    page.one(".next .link").click()
    assert page.one(".detail .lead .link").text.startswith(loop[1])
    page.one(".detail .lead .link").click()
    assert page.driver.switch_to.active_element.get_attribute("data-at") == loop[2]

    page.driver.refresh()
    assert page.one(".detail .lead .link").text.startswith(loop[1])
    page.driver.back()
    page.one("[data-part=summary]:not([hidden]) .next")


def test_inlined_function_opens_the_code_that_holds_it(visit, kprof, build, scratch):
    path, job = scratch / "inlined.html", build("inlined", "-gdwarf-5")
    kprof("-u", "--inline", "--annotate", "-f", "html", "-o", path, "--", job, 0.1)
    page = visit(path)
    page.one(".next .link").click()
    assert page.texts(".open .link") == ["mix"] and "churn" in page.texts(".detail .note")[0]
    assert re.search(r"in mix < step.*\n.*while \(turns--\)", "\n".join(page.texts(".source")))

    shown = len(page.all("[data-at]"))
    fold = page.one(".aside .link")
    folded = int(fold.text.split()[1])
    fold.send_keys(ENTER)
    assert len(page.all("[data-at]")) == shown + folded


@needs_program("perf")
def test_page_of_a_recording_by_perf(visit, kprof, workload, scratch):
    run("perf", "record", "-N", "-o", "perf.data", "-e", "cpu-clock:u", workload, 0.1, cwd=scratch)
    kprof("report", "perf.data", "-f", "html", "-o", "perf.html", cwd=scratch)
    page = visit(scratch / "perf.html")
    assert page.texts(".function-column .link")[0] == HOSTILE and not page.all(".cpu")


def test_page_works_without_scripts(visit, draw, driver):
    driver.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": True})
    try:
        page = visit(draw("html", "-g"))
        assert "Hottest functions" in page.one("pre").text and page.one(".boxes").is_displayed()
    finally:
        driver.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": False})


def test_page_of_50000_functions_holds_only_what_is_in_sight(visit, program, scratch):
    """The recording is synthetic. tests/bench/page.py measures the speed."""
    source, library, load = scratch / "wide.s", scratch / "<img src=x>.so", 0x7F0000000000
    define = ".type f{0}, %function\nf{0}: ret\n.size f{0}, . - f{0}\n"
    source.write_text("".join(define.format(i) for i in range(50_000)))
    run("gcc", "-shared", "-nostdlib", "-Wl,--build-id,-z,noexecstack", source, "-o", library)
    event, starts = perfdata.Event(), [start for start, _ in symbols_of(library).values()]
    records = [event.map(str(library), load, library.stat().st_size)]
    records += [event.sample(load + start) for start in starts]
    identity = perfdata.build_id(str(library), build_id_of(library))
    (scratch / "data").write_bytes(perfdata.as_file([event], records, build_ids=[identity]))
    program("report", "data", "-f", "html", "-o", "wide.html", cwd=scratch)

    page, table = visit(scratch / "wide.html"), "[data-part=functions] > :last-child"
    page.one("[data-part=summary] .module-column .link").click()
    assert page.texts(f"{table} output")[0].startswith("50,000 rows, 100.0%")
    assert library.name in page.texts(f"{table} h2")[0] and not page.all("img")
    assert len(page.texts("tr")) < 200
    page.press("f49999")
    assert page.texts(f"{table} tbody .link") == ["f49999"]
