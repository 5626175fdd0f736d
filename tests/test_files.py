from pathlib import Path

import pytest

from jaxevo._internal.errors import InputError
from jaxevo._internal.files import atomic, local_path, write_atomic


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    target = tmp_path / "new" / "a.txt"
    write_atomic(target, "old é\n")
    with pytest.raises(ZeroDivisionError), atomic(target) as draft:
        draft.write_text(str(1 / 0))
    assert target.read_bytes() == "old é\n".encode()
    assert list(target.parent.iterdir()) == [target]


def test_a_folder_replaces_a_folder(tmp_path):
    for name in ("first", "second"):
        with atomic(tmp_path / "old") as draft:
            draft.mkdir()
            (draft / name).touch()
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["old", "second"]


@pytest.mark.parametrize("url", ["gs://b/x", "S3://b", Path("gs://b/x"), "git+ssh://h/x"])
def test_a_url_is_no_path(url):
    with pytest.raises(InputError, match="is a URL"):
        local_path("out", url)


@pytest.mark.parametrize("path", ["runs/12:30", "C:/runs", "./gs://b", "a:b", "~nobody-at-all/x"])
def test_an_odd_name_is_a_path(path):
    assert local_path("out", path) == Path(path)
