"""The Atom feed of Green Button (NAESB's ESPI), as the readings of each meter and reading type."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element

from defusedxml import DefusedXmlException, ElementTree

from ..options import FileError

_POINT = re.compile(r"UsagePoint/([\w.-]{1,100})", re.IGNORECASE)


class Channel(NamedTuple):
    """`service` is the usage point's kind, and `kind` the element ReadingType."""

    point: str
    service: str
    kind: Element


class Interval(NamedTuple):
    """A duration of 0 is unknown."""

    start: str
    duration: int
    value: str
    quality: str


def channels(data: bytes) -> dict[Channel, list[Interval]]:
    """A block finds both through the meter reading that links to it; or takes the last of each."""
    feed = _parsed(data)
    entries = feed.findall(".//{*}entry") or [feed]
    types, points = (_by_link(entries, tag) for tag in ("ReadingType", "UsagePoint"))
    services = {
        _point(one): text(one, "ServiceCategory/{*}kind") for one in filter(_is_point, entries)
    }
    meter_readings = _by_link(entries, "MeterReading")
    found: dict[Channel, list[Interval]] = defaultdict(list)
    last = next(feed.iterfind(".//{*}ReadingType"), Element("none"))
    point = ""
    for entry in entries:
        last = next(entry.iterfind(".//{*}ReadingType"), last)
        point = _point(entry) if _is_point(entry) else point
        if entry.find(".//{*}IntervalReading") is None:
            continue
        owner = _linked(entry, meter_readings)
        kind = next(_linked(owner, types, up=False).iterfind(".//{*}ReadingType"), last)
        its_point = _point(_linked(owner, points)) or _point(entry) or point
        for block in entry.findall(".//{*}IntervalBlock") or [entry]:
            found[Channel(its_point, services.get(its_point, ""), kind)] += _intervals(block, kind)
    return found


def _parsed(data: bytes) -> Element:
    try:
        return ElementTree.fromstring(data.lstrip())
    except DefusedXmlException:
        raise FileError(
            "This XML defines entities, which are refused. Download it again."
        ) from None
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise FileError(f"This XML is damaged ({error}). Download it again.") from None


def _intervals(block: Element, kind: Element) -> Iterator[Interval]:
    """Readings without a time of their own follow one another from the block's start."""
    readings = block.findall(".//{*}IntervalReading")
    span = block.find("{*}interval")
    length = whole(text(kind, "intervalLength"))
    if span is not None and readings and not length:
        length = whole(text(span, "duration")) // len(readings)
    for n, reading in enumerate(readings):
        fields = {one.tag.rpartition("}")[2]: (one.text or "").strip() for one in reading.iter()}
        if not (start := fields.get("start")):
            if span is None or not (length and text(span, "start")):
                raise FileError("This XML has readings without a time. Download it again.")
            start = str(whole(text(span, "start")) + n * length)
        duration = whole(fields.get("duration", "")) or length
        yield Interval(start, duration, fields.get("value", ""), fields.get("quality", ""))


def _by_link(entries: list[Element], tag: str) -> dict[str, Element]:
    """The entries of one kind, under each link that no other of them has."""
    holders = defaultdict(list)
    for entry in entries:
        for href in _links(entry) if entry.find(f".//{{*}}{tag}") is not None else ():
            holders[href].append(entry)
    return {
        href: entries[0]
        for href, entries in holders.items()
        if len({_links(e)[0] for e in entries}) == 1
    }


def _linked(entry: Element, others: dict[str, Element], up: bool = True) -> Element:
    """The one with which the entry shares a link, or with `up` a link's parent; else itself."""
    links = _links(entry)
    links += [href.rpartition("/")[0] for href in links] if up else []
    return next((others[href] for href in links if href in others), entry)


def _links(entry: Element) -> list[str]:
    """Its own address first."""
    links = sorted(entry.iterfind("{*}link"), key=lambda link: link.get("rel") != "self")
    return [link.get("href", "").rstrip("/") for link in links]


def _is_point(entry: Element) -> bool:
    return entry.find(".//{*}UsagePoint") is not None


def _point(entry: Element) -> str:
    """The usage point that an entry is, or that its links name."""
    links = _links(entry)
    if named := next(filter(None, map(_POINT.search, links)), None):
        return named[1]
    if not _is_point(entry):
        return ""
    address = links[0] if links else text(entry, "id") or text(entry, "title")
    return re.split("[/:]", address)[-1]


def text(element: Element, tag: str) -> str:
    return (element.findtext(f".//{{*}}{tag}") or "").strip()


def whole(number: str) -> int:
    try:
        return int(number or "0")
    except ValueError:
        raise FileError(f"This XML has {number[:80]!r} for a number. Download it again.") from None
