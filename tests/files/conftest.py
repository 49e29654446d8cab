import pytest

from calipers.inputs.files import storage


@pytest.fixture(autouse=True)
def in_a_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["one block", "small blocks", "small blocks read twice"])
def any_blocks(request, monkeypatch):
    """Runs a test again with text cut into blocks of a few rows, as a large file is."""
    if request.param != "one block":
        monkeypatch.setattr(storage, "BLOCK_BYTES", 256)
        monkeypatch.setattr(storage, "TAIL_BYTES", 128)
    if request.param == "small blocks read twice":
        monkeypatch.setattr("calipers.inputs.files.source.KEPT_BYTES", 0)
