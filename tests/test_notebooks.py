import nbclient
import nbformat
import pytest

from tests.commands import ROOT

pytestmark = pytest.mark.usefixtures("unoptimised")


@pytest.mark.parametrize("file", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda file: file.stem)
def test_a_notebook_runs_and_draws_without_torcs(file, tmp_path, monkeypatch):
    for folder in "JAXEVO_TORCS_DATA", "JAXEVO_TORCS_LIB":
        monkeypatch.setenv(folder, str(tmp_path))
    notebook = nbclient.execute(nbformat.read(file, as_version=4), cwd=tmp_path)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
