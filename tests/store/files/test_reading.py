import bz2
import gzip
import lzma
import random
import zlib

import pytest
from xopen import xopen

from hindcast.core.errors import InputError
from hindcast.core.text.input_limits import (
    MAX_NESTING,
    MAX_RECORD_CHARS,
    check_nesting,
    may_nest_deeply,
    split_lines,
)
from hindcast.store.files.reading import read_lines, read_text

LINES = [f"naïve\tline {random.Random(n).random()}" for n in range(5000)]
TEXT = "\n".join(LINES) + "\n"


@pytest.mark.parametrize("compress", [bytes, gzip.compress, bz2.compress, lzma.compress])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_content_decides_how_a_file_is_read(tmp_path, compress, encoding):
    (path := tmp_path / "misnamed.gz").write_bytes(compress(TEXT.replace("\n", "\r\n").encode(encoding)))
    assert list(read_lines(path)) == LINES


def test_zstd(tmp_path):
    with xopen(tmp_path / "log.zst", "w", threads=0) as out:
        out.write(TEXT)
    assert read_text(tmp_path / "log.zst") == TEXT


@pytest.mark.parametrize("kept_bytes", [600, 30_000])
def test_truncated_gzip_gives_what_it_holds_only_to_a_caller_that_can_warn(tmp_path, kept_bytes):
    (path := tmp_path / "cut.gz").write_bytes(cut := gzip.compress(TEXT.encode())[:kept_bytes])
    held = zlib.decompressobj(31).decompress(cut).count(b"\n")
    warnings = []

    lines = list(read_lines(path, warn=warnings.append))[:-1]

    assert lines == LINES[: len(lines)] and len(lines) > held - 10
    assert warnings == [f"{path}: the compressed file is cut short; reading what it holds."]
    with pytest.raises(InputError, match="cut.gz: the compressed file is cut short"):
        read_text(path)


def test_damaged_gzip(tmp_path):
    data = gzip.compress(TEXT.encode())
    (path := tmp_path / "bad.gz").write_bytes(data[:5000] + bytes(50) + data[5050:])
    with pytest.raises(InputError, match="bad.gz: is damaged"):
        list(read_lines(path, warn=print))


def test_missing_file_and_folder(tmp_path):
    with pytest.raises(InputError, match="absent: cannot be read: No such file"):
        read_text(tmp_path / "absent")
    with pytest.raises(InputError, match="Is a directory"):
        read_text(tmp_path)


def test_decompression_bomb_is_refused_before_its_end(tmp_path):
    (path := tmp_path / "bomb.gz").write_bytes(gzip.compress(b"a" * 9999999 + b"\n") * 1000)
    with pytest.raises(InputError, match="bomb.gz: expands to more than the limit of 500"):
        for count, _ in enumerate(read_lines(path)):
            assert count < 100


@pytest.mark.parametrize("line", [b"\n", b"\r", b" \r\n", b"x\n"])
def test_endless_short_lines_are_refused_early(tmp_path, line):
    (path := tmp_path / "blank.gz").write_bytes(gzip.compress(line * 1_000_000) * 100)
    with pytest.raises(InputError, match="blank.gz: expands to more than the limit"):
        for count, _ in enumerate(read_lines(path)):
            assert count < 2_000_000


def test_long_line_is_refused_by_number():
    chunks = ["one\ntwo\n", *["x" * (MAX_RECORD_CHARS // 4)] * 5]
    with pytest.raises(InputError, match="log:3: the record is longer than the limit of 16 MiB"):
        list(split_lines(chunks, "log"))


def test_a_block_is_screened_by_the_brackets_that_each_line_opens():
    at_limit = "[é{\ud800" * (MAX_NESTING // 2)
    assert not may_nest_deeply([at_limit, at_limit])
    assert may_nest_deeply(["", at_limit + "["])
    assert may_nest_deeply([f"{at_limit}\n["])


def test_nesting_counts_brackets_outside_strings():
    check_nesting("[" * MAX_NESTING + '"\\"[[[["', "here")
    check_nesting("[]" * 1000, "here")
    with pytest.raises(InputError, match="here: the record is nested deeper"):
        check_nesting("[" * (MAX_NESTING + 1), "here")
