"""Members that join and leave a total on a date."""

import numpy as np
import pytest

from bone_client import Client
from tests.service.support import HOUR, START, WEEK, observations, rows, scaled, stamp

NOW = 5 * WEEK + 8
"""The morning of a bid, in hours. The members change at the next midnight."""
CHANGE = 5 * WEEK + 24


def at(hour):
    return stamp(START + hour * HOUR)


def loads(source):
    return np.array([row["load"] for row in source])


def portfolio(api, name, hours=NOW, size=6 * WEEK):
    """A large member and a small one, with their readings so far, and their ids."""
    large, small = (scaled(rows(f"{name}.{n}", size, seed=n), by) for n, by in enumerate([4, 1]))
    api.update(large[:hours] + small[:hours])
    return large, small, [f"{name}.0", f"{name}.1"]


@pytest.mark.parametrize("joins", [True, False], ids=["joins", "leaves"])
def test_a_known_change_is_in_the_bid_before_it_and_leaves_the_past_alone(api, name, joins):
    large, small, ids = portfolio(api, name, NOW - 48)
    before, after = (ids[:1], ids) if joins else (ids, ids[:1])
    api.create(name, sum=before)
    api.call("POST", "/forecast", json={"series": name, "horizon": "48h", "keep": "bid"})
    api.update(large[NOW - 48 : NOW] + small[NOW - 48 : NOW])
    past, scores = api.history(name), api.get(f"/series/{name}/scores")
    plain, events = api.bands(name, "40h"), api.events(name)

    api.configure(name, sum=after, sum_from=at(CHANGE))
    asked = {"series": name, "horizon": "40h", "explain": True}
    points = api.get("/forecast", **asked)["points"]
    np.testing.assert_allclose(api.bands(name, "40h")[:16], plain[:16], rtol=1e-9)
    assert points[-1]["load"] == pytest.approx(sum(points[-1]["parts"].values()))
    both = loads(large) + loads(small)
    old, new = (loads(large), both) if joins else (both, loads(large))
    usual = abs(plain[16:, 1] / old[CHANGE : CHANGE + 24] - 1).mean()
    assert abs(loads(points[16:]) / new[CHANGE : CHANGE + 24] - 1).mean() < 1.3 * usual + 0.005

    for start, stop in [(NOW, CHANGE - 2), (CHANGE - 2, CHANGE + 2), (CHANGE + 2, None)]:
        api.update(large[start:stop] + small[start : stop if joins else CHANGE])
    history = api.history(name)
    assert history[:NOW] == past
    np.testing.assert_allclose(loads(history), np.r_[old[:CHANGE], new[CHANGE:]])
    assert {row["completeness"] for row in history} == {1}
    assert api.get(f"/series/{name}/scores", end=at(NOW)) == scores
    assert api.events(name) == events
    api.update(observations(f"{name} always so", new))
    api.assert_alike(name, f"{name} always so")


def test_by_default_new_members_take_over_after_the_last_reading(api, name):
    large, small, ids = portfolio(api, name, 30, 40)
    api.create(name, sum=ids)
    with Client(str(api.client.base_url)) as client:
        client.configure(name, sum={ids[0]: 2})
        info = client.configure(name, sum={ids[0]: 2, ids[1]: 1}, sum_from=at(35))
        assert client.configure(name, sum=info.sum).memberships == info.memberships
    assert [tuple(one.values()) for one in api.get(f"/series/{name}")["memberships"]] == [
        (ids[0], 1, None, at(30)),
        (ids[0], 2, at(30), None),
        (ids[1], 1, None, at(30)),
        (ids[1], 1, at(35), None),
    ]
    api.call("DELETE", f"/series/{ids[1]}", 409)
    large[10]["load"] += 7
    small[12]["load"] += 7
    api.update(large + small)
    weights = np.repeat([[1, 2, 2], [1, 0, 1]], [30, 5, 5], 1)
    expected = (weights * [loads(large), loads(small)]).sum(0)
    np.testing.assert_allclose(loads(api.history(name)), expected)


def test_a_date_in_the_past_sums_again_from_there(api, name):
    large, small, ids = portfolio(api, name, 60, 60)
    api.create(name, sum=ids[:1])
    api.configure(name, sum=ids, sum_from=at(40))
    expected = loads(large) + loads(small) * (np.arange(60) >= 40)
    np.testing.assert_allclose(loads(api.history(name)), expected)
    assert "members too" in api.configure(name, 422, sum_from=at(3))["detail"]
    api.create(f"{name} fine", step="15min")
    assert "steps differ" in api.configure(name, 422, sum=[f"{name} fine"])["detail"]


def test_deleting_one_who_has_left_keeps_the_sums_that_it_was_in(api, name):
    large, small, ids = portfolio(api, name, 30, 40)
    api.create(name, sum=ids)
    past = api.history(name)
    api.configure(name, sum=ids[:1], sum_from=at(33))
    assert "reach that date" in api.call("DELETE", f"/series/{ids[1]}", 409)["detail"]
    api.update(large[30:35] + small[30:33])
    api.call("DELETE", f"/series/{ids[1]}", 204)
    api.update(scaled(small, 9) + scaled(large[:5], 2) + scaled(large[34:], 2))
    api.configure(name, sum=ids[:1])
    assert api.history(name)[:30] == past
    np.testing.assert_allclose(loads(api.history(name))[34:], 2 * loads(large)[34:])


def test_a_young_member_is_taken_to_have_been_as_in_its_first_week(api, name):
    large, small, ids = portfolio(api, name, 0)
    api.update(large[:NOW] + small[NOW - 8 * 24 : NOW])
    api.create(name, sum=ids[:1])
    api.configure(name, sum=ids)
    expected = (loads(large) + loads(small))[NOW : NOW + 24]
    assert api.bands(name)[:, 1].mean() == pytest.approx(expected.mean(), rel=0.05)
    assert api.events(name) == []


def test_a_total_of_totals_learns_the_change_too(api, name):
    large, small, ids = portfolio(api, name, WEEK, WEEK + 5)
    api.create(name, sum=ids[:1])
    api.create(f"{name} above", sum={name: 2})
    api.configure(name, sum=ids)
    api.update(large[WEEK:] + small[WEEK:])
    np.testing.assert_allclose(loads(api.history(f"{name} above")), 2 * loads(api.history(name)))
    api.update(observations(f"{name} always so", 2 * (loads(large) + loads(small))))
    api.assert_alike(f"{name} above", f"{name} always so")
