"""The CSV reader."""

import pytest
from konrul.embed.bhive import read_codes
from konrul.errors import InputError


@pytest.mark.parametrize(
    "text",
    [
        "0f58c1,0.1\n90,0.2\n",
        "\ufeff0F58C1;0,1\r\n\r\n;\r\n90;0,2",
        '"0f58c1","0.1"\n 90 , 0.2\n0f58c1,0.3\n',
        "0x0f58c1\n90\n",
    ],
)
def test_spellings(tmp_path, text):
    (tmp_path / "a.csv").write_bytes(text.encode())
    assert read_codes(tmp_path / "a.csv") == [b"\x0f\x58\xc1", b"\x90"]


def test_a_malformed_row_is_empty(tmp_path):
    (tmp_path / "a.csv").write_text("hex,frequency\n,0.1\n0f5,0.1\n90,0.2\n")
    assert read_codes(tmp_path / "a.csv") == [b"", b"", b"", b"\x90"]


@pytest.mark.parametrize("content", [b"", b"int main;\n", "90,0.1\n".encode("utf-16")])
def test_a_file_without_blocks(tmp_path, content):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(InputError, match="no row of the form"):
        read_codes(tmp_path / "a.csv")
