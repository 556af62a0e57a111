import pytest
from playwright.sync_api import expect

from bayestream.service.dashboard.fleet import Fleet
from bayestream.service.dashboard.server import serving
from bayestream.service.dead_letters import dead_letter
from bayestream.service.journal import Source
from bayestream.service.listening import listen
from tests.service.monitor.support import Watched, readings, two_classes

pytestmark = pytest.mark.browser
expect.set_options(timeout=30_000)

FIRST_CELLS = "#streams tbody td:first-child"


@pytest.fixture
def watched(monkeypatch):
    monkeypatch.setattr("bayestream.service.dashboard.workers.LOST_AFTER", 300)
    return Watched()


def test_an_empty_dashboard_says_what_to_do(page, serve):
    fleet = Fleet()
    fleet.absorb([])
    page.goto(serve(fleet))

    expect(page.locator("#welcome")).to_contain_text("bayestream feed")
    expect(page.get_by_role("alert")).to_contain_text("No worker has reported")


def test_the_worst_stream_is_drawn_and_another_can_be_chosen(page, serve, watched):
    watched.send(*two_classes("calm"), *two_classes("failing"), *readings("failing", 20, None, 8))
    watched.settle()
    page.goto(serve(watched.fleet))

    expect(page.locator("#heading")).to_contain_text("failingconvergedstop")
    expect(page.locator("#regions-note")).to_contain_text("stop")
    expect(page.locator("#estimate .js-fill")).to_be_visible()
    expect(page.locator("#decisions tr")).to_have_count(9)

    page.get_by_role("button", name="calm").click()
    expect(page.locator("#heading h2")).to_have_text("calm")
    page.locator("#classes .parameter").last.click()
    page.reload()
    expect(page.locator("#heading h2")).to_have_text("calm")
    expect(page.locator("#posterior .xtitle")).to_have_text("mean of vibration")


def test_a_large_fleet_is_paged_searched_and_sorted(page, serve, watched):
    watched.send(*({"stream": f"s{n:03}", "features": {"x": 1}} for n in [*range(120), 77]))
    watched.settle()
    page.goto(serve(watched.fleet))

    expect(page.locator("#unlearned")).to_contain_text("[labels] unlabelled")
    page.get_by_role("button", name="Next").click()
    expect(page.locator("#pager")).to_contain_text("51–100 of 120")
    page.get_by_role("button", name="Readings").click()
    expect(page.locator(FIRST_CELLS).first).to_have_text("s077")
    page.get_by_role("searchbox").fill("S11")
    expect(page.locator(FIRST_CELLS)).to_have_count(10)
    page.get_by_role("button", name="Drifting").click()
    expect(page.locator("#streams")).to_contain_text("No stream matches")


def test_names_from_outside_stay_text(page, serve, watched):
    odd = '<a href="/x">%{y}&amp;</a><img src=/x>'
    for label, centre in ((odd, 0), ("constructor", 8)):
        watched.send(*readings(odd, 50, label, centre, features=(odd, "__proto__")))
    watched.monitor.rejected([dead_letter("invalid", odd, Source(odd, 0), 0, b"", odd)])
    watched.settle()
    page.goto(serve(watched.fleet))

    expect(page.locator(FIRST_CELLS)).to_have_text(odd)
    expect(page.locator("#regions .xtitle")).to_have_text(odd)
    expect(page.locator("#rejected")).to_contain_text(odd)
    page.locator("#predictives").hover()
    expect(page.locator("#predictives .hoverlayer")).to_contain_text(odd)
    expect(page.locator("main :is(a, img)")).to_have_count(0)


def test_the_page_says_when_the_broker_or_its_server_is_away(page, watched):
    watched.send(*two_classes("pump"))
    watched.settle()
    with serving(watched.fleet, listen("127.0.0.1", 0)) as url:
        page.goto(url)
        expect(page.locator("#health")).to_have_text("live")
        expect(page.get_by_role("alert")).to_be_hidden()

        watched.fleet.absorb([], caught_up=False, connected=False)
        expect(page.get_by_role("alert")).to_contain_text("The broker does not answer")
        expect(page.locator("#streams")).to_contain_text("stale")

    expect(page.get_by_role("alert")).to_contain_text("server does not answer")


def test_charts_follow_the_theme_and_fit_a_phone(page, serve, watched):
    watched.send(*two_classes("pump"))
    watched.settle()
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(serve(watched.fleet))
    title = page.locator("#posterior .xtitle")

    expect(title).to_have_css("fill", "rgb(93, 104, 120)")
    page.get_by_role("button", name="Light or dark").click()
    expect(title).to_have_css("fill", "rgb(148, 160, 176)")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
