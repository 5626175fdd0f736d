import math
import socket

import pytest

from jaxevo._internal.errors import InputError
from jaxevo.envs.circuit.formats.params import MAX_BYTES, read_params, unit_to_si

FRAGMENT = '<attstr name="word" val="found"/>'


def with_entity(folder, url, declaration='<!ENTITY extra SYSTEM "{}">'):
    folder.mkdir(exist_ok=True)
    file = folder / "track.xml"
    text = f"<!DOCTYPE params [{declaration.format(url)}]><params>&extra;</params>"
    file.write_text(text, encoding="utf-8")
    return file


@pytest.mark.parametrize(
    ("unit", "factor"),
    [("", 1), ("deg", math.pi / 180), ("cm2", 1e-4), ("km/h", 1 / 3.6), ("lbs/in/s", 17.858)],
)
def test_units(unit, factor):
    assert unit_to_si(unit) == pytest.approx(factor, rel=1e-4)


def test_numbers_limits_and_repeats(tmp_path):
    file = tmp_path / "car.xml"
    file.write_text(
        '<params><section name="a"><attnum name="n" unit="mm" min="1" max="9" val="2e0"/>'
        '<attnum name="n" val="7"/></section></params>'
    )
    params = read_params(file)
    assert params.at("a").numbers == {"n": 0.002}
    assert params.at("a").limits["n"] == pytest.approx((0.001, 0.009))
    assert params.at("no", "such").numbers == {}


def test_an_entity_in_the_files_own_folder_is_read(tmp_path):
    file = with_entity(tmp_path / "my tracks é", "parts/extra.xml")
    (file.parent / "parts").mkdir()
    (file.parent / "parts/extra.xml").write_text(FRAGMENT)
    assert read_params(file).strings == {"word": "found"}


@pytest.mark.parametrize(
    "url", ["../outside.xml", "{}/outside.xml", "file://{}/outside.xml", "link"]
)
@pytest.mark.parametrize(
    "declaration", ['<!ENTITY extra SYSTEM "{}">', '<!ENTITY % outer SYSTEM "{}"> %outer;']
)
def test_an_entity_outside_is_refused(tmp_path, url, declaration):
    (tmp_path / "outside.xml").write_text(FRAGMENT)
    file = with_entity(tmp_path / "track", url.format(tmp_path), declaration)
    (file.parent / "link").symlink_to(tmp_path / "outside.xml")
    with pytest.raises(InputError, match="outside both its own folder and TORCS's data"):
        read_params(file)


def test_the_network_is_never_used(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        url = f"http://127.0.0.1:{server.getsockname()[1]}/extra.xml"
        with pytest.raises(InputError, match="outside"):
            read_params(with_entity(tmp_path, url))
        (tmp_path / "dtd.xml").write_text(f'<!DOCTYPE params SYSTEM "{url}"><params/>')
        assert read_params(tmp_path / "dtd.xml").sections == {}
        with pytest.raises(BlockingIOError):
            server.accept()


def test_entities_count_towards_the_size_limit(tmp_path):
    (tmp_path / "big.xml").write_bytes(b" " * MAX_BYTES)
    with pytest.raises(InputError, match="over the limit"):
        read_params(with_entity(tmp_path, "big.xml"))


def test_entities_that_multiply_are_refused(tmp_path):
    levels = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10}">' for n in range(1, 10))
    declaration = f'<!ENTITY e0 "0123456789">{levels}<!ENTITY extra "&e9;">'
    with pytest.raises(InputError, match="not valid XML"):
        read_params(with_entity(tmp_path, "", declaration))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not valid XML"),
        ("plain words", "not valid XML"),
        ('<params><section name="cut short">', "not valid XML"),
        ("<html/>", "not one of TORCS's parameter files"),
        ('<params><attnum name="lg" val="12,5"/></params>', "line 1: 'lg' is '12,5'"),
        ('<params><attnum name="lg" val="nan"/></params>', "not a number"),
    ],
)
def test_broken_files_name_their_fault(tmp_path, text, message):
    (tmp_path / "broken.xml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_params(tmp_path / "broken.xml").numbers.get("lg")
