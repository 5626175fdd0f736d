"""TORCS's XML parameter files: nested sections of numbers, with units, and of strings."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from lxml import etree

from jaxevo._internal.errors import InputError, require
from jaxevo.envs.circuit.formats.install import data_folder, require_data

MAX_BYTES = 8_000_000
"""The limit on a file and its entities together. TORCS's largest track has a fortieth of it."""

Fields = Mapping[str, "float | str | Fields"]
"""What a file is written from: numbers in SI units, strings and sections, by name."""

_TO_SI = {
    "%": 0.01,
    "deg": math.pi / 180,
    "mm": 0.001,
    "cm": 0.01,
    "km": 1000.0,
    "in": 0.0254,
    "ft": 0.304801,
    "h": 3600.0,
    "rpm": math.pi / 30,
    "mph": 0.44704,
    "kPa": 1e3,
    "MPa": 1e6,
    "psi": 6894.76,
    "lbs": 0.45359237,  # a mass, even in a spring's lbs/in
}


class Numbers(dict[str, Any]):
    """Numbers by name. A value that is no number is stored as the complaint about it.

    TORCS builds tracks that have such values in their scenery, so only reading one is an error.
    """

    def __getitem__(self, name: str) -> float:
        value = super().__getitem__(name)
        require(not isinstance(value, str), value)
        return value

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default


@dataclass
class Section:
    """A section of a parameter file. `sections` keeps the order of the document."""

    numbers: Numbers = field(default_factory=Numbers)  # in SI units
    limits: dict[str, tuple[float, float]] = field(default_factory=dict)  # `min` and `max`, in SI
    strings: dict[str, str] = field(default_factory=dict)
    sections: dict[str, "Section"] = field(default_factory=dict)

    def at(self, *names: str) -> "Section":
        """The section at this path below, or an empty one."""
        section = self
        for name in names:
            section = section.sections.get(name) or Section()
        return section


def read_params(file: Path) -> Section:
    """Reads a file, with the entities that it pulls from its own folder or TORCS's data."""
    reader = _ConfinedReader(file)
    parser = etree.XMLParser(resolve_entities=True, no_network=True, recover=True)
    parser.resolvers.add(reader)
    try:
        root = etree.fromstring(reader.read(file), parser, base_url=file.resolve().as_uri())
    except etree.XMLSyntaxError as error:
        raise InputError(f"{file} is not valid XML: {error.msg}") from None
    for fault in parser.error_log.filter_from_errors():
        # The one fault to recover from: e-track-4 uses an entity that it never declares.
        harmless = fault.type == etree.ErrorTypes.WAR_UNDECLARED_ENTITY
        require(harmless, f"{file} is not valid XML: {fault.message.strip()}, line {fault.line}.")
    require(root.tag == "params", f"{file} is not one of TORCS's parameter files.")
    return _to_section(root, file)


def write_params(file: Path, fields: Fields) -> None:
    """Writes a file, and any folders that lead to it."""
    root = etree.Element("params", name=file.stem, type="param", mode="mw")
    _fill(root, fields)
    text = etree.tostring(root, encoding="UTF-8", xml_declaration=True, pretty_print=True)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(text)


def unit_to_si(unit: str) -> float:
    """The factor for a unit such as `kg.m2` or `lbs/in/s`. Like TORCS, takes unknown ones as SI."""
    factor = 1.0
    for operator, name, squared in re.findall(r"([./]?)([^./2]+)(2?)", unit):
        factor *= _TO_SI.get(name, 1.0) ** ((-1 if operator == "/" else 1) * (2 if squared else 1))
    return factor


class _ConfinedReader(etree.Resolver):
    """Does all the reading for the XML parser, so that a file cannot choose what else is read."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._bytes_left = MAX_BYTES

    def read(self, file: Path) -> bytes:
        require(file.is_file(), f"There is no file {file}.")
        try:
            with file.open("rb") as stream:
                data = stream.read(self._bytes_left + 1)
        except OSError as error:
            raise InputError(f"Cannot read {file}: {error.strerror}.") from None
        self._bytes_left -= len(data)
        require(self._bytes_left >= 0, f"{self._file} is over the limit of {MAX_BYTES:,} bytes.")
        return _as_text(data)

    def resolve(self, url: str, public_id: str | None, context: object) -> object:
        file = self._locate(url)
        return self.resolve_string(self.read(file), context, base_url=file.as_uri())

    def _locate(self, url: str) -> Path:
        scheme, host, path, *_ = urlsplit(url)
        refusal = (
            f"{self._file} has an entity that reads {url}, "
            "which is outside both its own folder and TORCS's data folder."
        )
        require(scheme in ("", "file") and not host and "%00" not in path, refusal)
        file = Path(unquote(path))
        # Tracks name TORCS's shared definitions by a relative path, which breaks when they move.
        if file.parts[-3:-1] == ("data", "tracks") and not self._is_inside(file):
            file = require_data() / "data" / "tracks" / file.name
        require(self._is_inside(file), refusal)
        return file

    def _is_inside(self, file: Path) -> bool:
        folders = self._file.resolve().parent, data_folder().resolve()
        return any(file.resolve().is_relative_to(folder) for folder in folders)


def _as_text(data: bytes) -> bytes:
    """Mends files that claim to be UTF-8 but hold Latin-1, as some of TORCS's own do."""
    if not re.match(rb"<\?xml[^>]*utf-8", data, re.IGNORECASE):
        return data
    try:
        return data.decode().encode()
    except UnicodeDecodeError:
        return data.decode("latin-1").encode()


def _fill(element: etree._Element, fields: Fields) -> None:
    for name, value in fields.items():
        if isinstance(value, Mapping):
            _fill(etree.SubElement(element, "section", name=name), value)
        elif isinstance(value, str):
            etree.SubElement(element, "attstr", name=name, val=value)
        else:
            etree.SubElement(element, "attnum", name=name, val=f"{value:.10g}")


def _to_section(element: etree._Element, file: Path) -> Section:
    """Where a name is repeated, the first stands, as in TORCS: corkscrew relies on it."""
    section = Section()
    for child in element.iterchildren("section", "attstr", "attnum"):
        name = child.get("name", "")
        if child.tag == "section":
            section.sections.setdefault(name, _to_section(child, file))
        elif child.tag == "attstr":
            section.strings.setdefault(name, child.get("val", ""))
        elif name not in section.numbers:
            value, *limits = (_number(child, key) for key in ("val", "min", "max"))
            if value is None:
                where, text = f"{file}, line {child.sourceline}", child.get("val", "")
                section.numbers[name] = f"{where}: {name!r} is {text!r}, not a number."
            else:
                low, high = (value if limit is None else limit for limit in limits)
                section.numbers[name] = value
                section.limits[name] = (min(low, value), max(high, value))
    return section


def _number(element: etree._Element, key: str) -> float | None:
    text = element.get(key, "")
    try:
        value = float(int(text, 16) if text.startswith("0x") else text)
        value *= unit_to_si(element.get("unit", ""))
    except (ValueError, OverflowError):
        return None
    return value if math.isfinite(value) else None
