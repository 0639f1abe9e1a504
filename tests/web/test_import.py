"""From a file to a forecast, in the browser."""

import io
import zipfile

import pandas as pd
import pytest
from playwright.sync_api import expect

from bone_client import Client, ClientError
from tests.service.support import in_process
from tests.web.support import MARKUP, assert_usable, meter, traces, visit


def download(page, user, button):
    with page.expect_download() as started:
        user.press(button)
    return pd.read_csv(started.value.path())


def workbook(frame):
    frame.to_excel(book := io.BytesIO(), index=False)
    return book.getvalue()


def test_a_file_is_read_asked_about_imported_and_forecast(page, api, user, tmp_path):
    readings = pd.DataFrame(meter("", weeks=2))
    local = pd.to_datetime(readings["timestamp"]).dt.tz_convert("Europe/Paris")
    loads = (readings["load"] * 20).round().astype(int) + 1000
    columns = {"Zeit": local.dt.strftime("%Y-%m-%d %H:%M"), "east": loads.map("{:,}".format)}
    frame = pd.DataFrame(columns | {MARKUP: loads.to_numpy()[::-1]})
    frame.loc[5, "Zeit"] = "2025-02-30 10:00"
    name = f"my meter {page.viewport_size['width']}"
    frame.to_csv(tmp_path / f"{name}.csv", sep=";", index=False)
    before = api.get("/series")["total"]

    visit(page, api)
    user.press("Import", role="link")
    user.pick(tmp_path / f"{name}.csv")
    expect(page.get_by_role("alert").filter(has_text="“Load column” one of")).to_contain_text(
        MARKUP
    )
    assert_usable(page)
    user.press("east")
    expect(page.get_by_label("Load column")).to_have_value("east")
    expect(page.get_by_role("alert").filter(has_text="“Decimal mark”")).to_be_visible()
    user.choose("Decimal mark", "Point: 1,234.5")
    expect(page.locator("#notes")).to_contain_text("are read in Europe/Paris")
    expect(page.get_by_label("Time zone")).to_have_value("Europe/Paris")
    expect(page.locator("#import")).to_contain_text("1 row could not be read")
    assert traces(page, "#first-days")["load"]["y"][:5] == loads[:5].tolist()
    user.type("Country", "FR")
    assert_usable(page)
    assert api.get("/series")["total"] == before

    held = []
    page.route("**/update?*", held.append)
    user.press("Import 335 readings")
    expect(page.get_by_role("progressbar")).to_have_attribute("max", "335")
    while not held:
        page.wait_for_timeout(20)
    held[0].continue_()
    expect(page.get_by_role("heading", name=f"Imported {name}")).to_be_focused()
    assert [one["load"] for one in api.history(name)] == loads.drop(5).tolist()
    assert api.history(name)[-1]["timestamp"] == readings["timestamp"].iloc[-1]
    assert api.get(f"/series/{name}")["country"] == "FR"
    assert_usable(page)

    saved = download(page, user, "Download tomorrow (CSV)")
    points = api.get("/forecast", series=name, day="tomorrow")["points"]
    assert saved["timestamp"][0] == "2025-03-13T23:00:00Z"
    assert saved["load"].tolist() == pytest.approx([point["load"] for point in points])


def test_an_old_workbook_asks_before_it_joins_a_series_and_gives_its_next_day(page, user, tmp_path):
    frame = pd.DataFrame(meter("", weeks=1, hours_ago=500))[["timestamp", "load"]]
    file = tmp_path / ("old.xlsx" if user.by_keyboard else "old.csv")
    file.write_bytes(workbook(frame) if user.by_keyboard else frame.to_csv(index=False).encode())
    with in_process(data_dir=tmp_path, max_body_bytes=10_000) as api:  # so batches are halved
        api.update({"series": "old", "timestamp": frame["timestamp"][0], "load": 1})
        visit(page, api, view="import")
        user.pick(file)
        user.press("Import 168 readings")
        expect(page.get_by_text("“old” has readings already")).to_be_visible()
        assert len(api.history("old")) == 1
        user.press("Add 168 readings")
        expect(page.locator("#imported")).to_contain_text("167 new readings, 1 corrected.")
        expect(page.locator("#imported")).to_contain_text("The readings end on 2025-02-20")
        assert len(download(page, user, "Download 2025-02-21 (CSV)")) == 24
        page.close()


def test_a_file_for_an_empty_series_is_read_on_that_series_clock(page, api, tmp_path):
    api.create("tokyo", timezone="Asia/Tokyo", country="JP")
    (tmp_path / "t.csv").write_text("time,load\n2025-03-01 10:00,5\n2025-03-01 11:00,6\n")
    visit(page, api, series="tokyo")
    page.get_by_role("link", name="Import a file").click()
    page.get_by_label("File").set_input_files(tmp_path / "t.csv")
    page.get_by_role("button", name="Import 2 readings").click()
    expect(page.get_by_role("heading", name="Imported tokyo")).to_be_visible()
    assert api.history("tokyo")[0]["timestamp"] == "2025-03-01T01:00:00Z"


def test_a_workbook_that_unpacks_to_gigabytes_is_refused_and_harms_nothing(api):
    small = workbook(pd.DataFrame(meter("m", weeks=1)))
    far = b'<row r="6000"><c r="XFD6000"><v>1</v></c></row></sheetData>'
    with (
        zipfile.ZipFile(io.BytesIO(small)) as old,
        zipfile.ZipFile(vast := io.BytesIO(), "w") as new,
    ):
        for part in old.namelist():
            new.writestr(part, old.read(part).replace(b"</sheetData>", far))
    with Client(str(api.client.base_url), timeout=300) as client:
        with pytest.raises(ClientError, match="could not be read within") as raised:
            client.inspect(vast.getvalue())
        assert raised.value.status == 413
        (series,) = client.inspect(b"timestamp,load\n2025-01-01T00:00Z,5\n", step="1h").series
        assert series.readings == [{"timestamp": "2025-01-01T00:00:00Z", "load": 5, "features": {}}]
