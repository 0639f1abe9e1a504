"""A total's bids in the week after a fifth of its load joins or leaves. See docs/performance.md.

python -m benchmarks.membership DATA_FOLDER

The members are the buildings of fleets/campus.csv, with its weather as a station. Each morning at
08:00 the next day is bid. The usual error is that of a total which has always had the new members,
on the same days; and of the changing total itself in the four weeks before.
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd
import structlog

from bone_client import Client
from tests.service.support import in_process

DATES = ["2018-05-14", "2018-10-16", "2019-02-07", "2019-06-19"]
SHARE = 0.2
DAY, ISSUE = pd.Timedelta(days=1), pd.Timedelta(hours=8)


def a_fifth(loads: pd.DataFrame) -> list[str]:
    chosen, shares = [], loads.mean() / loads.mean().sum()
    for name in loads:
        chosen += [name] if shares[[*chosen, name]].sum() <= SHARE + 0.005 else []
    return chosen


def send(client: Client, loads: pd.DataFrame, start: pd.Timestamp, end: pd.Timestamp) -> None:
    part = loads[(start <= loads.index) & (loads.index < end)]
    for first in range(0, len(part), 4000):
        client.update(
            part[first : first + 4000].rename_axis(columns="series").stack().rename("load")
        )


def main(folder: Path, client: Client) -> None:
    loads, weather = (
        pd.read_csv(folder / "fleets" / name, index_col="timestamp", parse_dates=True)
        for name in ("campus.csv", "campus.weather.csv")
    )
    client.update_station("campus", weather)
    everyone, fifth = list(loads), a_fifth(loads)
    others, sent = [name for name in everyone if name not in fifth], loads.index[0]
    print(f"{len(fifth)} have {loads[fifth].sum().sum() / loads.sum().sum():.1%} of the load")
    for date in (pd.Timestamp(text, tz="UTC") for text in DATES):
        send(client, loads, sent, sent := date - 29 * DAY + ISSUE)
        totals = {"t joins": others, "t leaves": everyone, "t all": everyone, "t others": others}
        for name, members in totals.items():
            client.configure(name, sum=members)
        for day in pd.date_range(date - 28 * DAY, date + 8 * DAY):
            send(client, loads, sent, sent := day - DAY + ISSUE)
            if day == date:
                earlier = client.fleet_scores(prefix="t ", end=sent)
                moment = sent
                client.configure("t joins", sum=everyone, sum_from=date)
                client.configure("t leaves", sum=others, sum_from=date)
            client.forecasts(prefix="t ", day=day, keep="bid")
        assert client.fleet_scores(prefix="t ", end=moment) == earlier
        after = client.fleet_scores(prefix="t ", start=date, end=date + 7 * DAY)
        for name, always in [("t joins", "t all"), ("t leaves", "t others")]:
            error, usual = (after[one]["bid"].nmae for one in (name, always))
            events = [len(client.events(one, start=date)) for one in (name, always)]
            print(
                f"{date:%F}, {name[2:]}: {error:.2%}; {error / usual:.2f} x with those members "
                f"always; {error / earlier[name]['bid'].nmae:.2f} x the weeks before; events "
                f"{events[0]} against {events[1]}"
            )
        for name in totals:
            client.delete(name)


if __name__ == "__main__":
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger("warning"))
    settings = {"timezone": "Europe/London", "country": "GB-ENG", "station": "campus"}
    with (
        tempfile.TemporaryDirectory() as scratch,
        in_process(data_dir=scratch, **settings) as api,
        Client(str(api.client.base_url), timeout=600) as connection,
    ):
        main(Path(sys.argv[1]), connection)
