import gzip

import pytest

import synaprior as sp
from synaprior.errors import InputError
from synaprior.io import formats


def test_a_new_format_is_one_entry_and_may_be_gzipped(tmp_path, monkeypatch):
    toy = formats.Format(
        "toy",
        recognises=lambda source: source.head.startswith(b"toy "),
        read=lambda source: sp.parse_equations(f"{source.text[4:]} ~~ 1*{source.text[4:]}"),
        endings=(".toy",),
        write=lambda model: f"toy {model.names[0]}",
    )
    monkeypatch.setattr(formats, "FORMATS", (toy, *formats.FORMATS))
    path = tmp_path / "m.toy"
    sp.write_model(sp.parse_equations("a ~~ 1*a"), path)
    assert path.read_text() == "toy a"
    path.write_bytes(gzip.compress(b"toy b"))
    assert sp.read_model(path).names == ("b",)
    path.write_bytes(gzip.compress(b"other"))
    with pytest.raises(InputError, match="compressed, but is not an R file"):
        sp.read_model(path)
