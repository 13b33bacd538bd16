"""A series of files gives the rows that one would, and what a sink has split reads back whole."""

import gzip
import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import zstandard
from common import drafted, nanos, own_folder, replay, same, written

HEADER = "time,x,y,small,n,big,ok,word\n"


def rows(times: range) -> str:
    return "".join(f"{time},{time}.5,,,,,,\n" for time in times)


def compressed_files_in_any_order_of_columns() -> None:
    backwards = "".join(",".join(line.split(",")[::-1]) + "\n" for line in (HEADER + rows(range(3, 6))).split())
    Path("mixed-8.csv").write_text(HEADER + rows(range(3)))
    Path("mixed-9.csv.gz").write_bytes(gzip.compress(backwards[:40].encode()) + gzip.compress(backwards[40:].encode()))
    Path("mixed-10.csv.zst").write_bytes(zstandard.compress((HEADER + rows(range(6, 9))).encode()))
    replay({"mixed": "mixed-*"}, "--output=mixed_parquet=all.csv")
    same("x", written("all.csv")["x"], [f"{time}.5" for time in range(9)])
    assert "Passes the 9 rows" in drafted("mixed-*")[1]

    assert "would be part of mixed-*" in replay({"mixed": "mixed-*"}, "--output=mixed_mcap=mixed-11.csv", code=1)
    assert "is an input" in replay({"mixed": "mixed-*"}, "--output=mixed_mcap=mixed-8.csv", code=2)
    assert "does not compress" in replay({}, "--output=sound_rows=all.csv.gz", code=2)
    assert not Path("mixed-11.csv").exists() and not Path("all.csv.gz").exists()

    Path("mixed-9.csv.gz").write_bytes(gzip.compress((HEADER + rows(range(4, 2, -1))).encode()))
    said = replay({"mixed": "mixed-*"}, "--report=report.json", code=3)
    assert "mixed-9.csv.gz: 1 late tuple dropped, the first at line 3" in said, said
    (breach,) = json.loads(Path("report.json").read_text())["breaches"]
    assert (breach["first_file"], breach["first_line"]) == ("mixed-9.csv.gz", 3), breach
    Path("mixed-10.csv.zst").write_bytes(Path("mixed-10.csv.zst").read_bytes()[:-2])
    assert "mixed-10.csv.zst: cannot be read: its Zstandard data are cut short" in replay({"mixed": "mixed-*"}, code=1)


def split_sound_keeps_its_gaps() -> None:
    frames = [*range(1700), *range(2250, 3100), *range(9000, 9010)]
    Path("in.csv").write_text("time,level\n" + "".join(f"{frame / 1000},{frame}\n" for frame in frames))
    replay({"sound": "in.csv"}, "--output=sound_rows=whole.csv", "--output=sound_parts=sound.wav")
    parts = sorted(Path().glob("sound-*.wav"))
    assert len(parts) == 5, parts
    Path(f"{parts[2]}.gz").write_bytes(gzip.compress(parts[2].read_bytes()))
    parts[2].unlink()
    replay({"sound": "sound-*"})
    assert written("sound.csv") == written("whole.csv")
    assert f"Passes the {len(frames)} rows" in drafted("sound-*")[1].replace(",", "")
    said = replay({"sound": "sound-*"}, "--output=sound_parts=sound.wav", code=1)
    assert "which the source `sound` reads" in said, said


def files_that_seek() -> None:
    for number, times in enumerate([range(3), range(3, 6), range(6, 9)], 9):
        columns = {
            "time": pa.array(times, pa.duration("s")).cast(pa.duration("ns")),
            "x": [time + 0.5 for time in times],
        }
        columns |= {name: [1] * 3 for name in ["y", "small", "n", "big"]} | {
            "ok": [True] * 3,
            "word": ["a" * number] * 3,
        }
        pq.write_table(pa.table(dict(sorted(columns.items(), reverse=number == 10))), f"rig-{number}.parquet")
    Path("rig-10.parquet.gz").write_bytes(gzip.compress(Path("rig-10.parquet").read_bytes()))
    Path("rig-10.parquet").unlink()
    replay({"mixed_of_parquet": "rig-*"})
    same("time", [nanos(time) for time in written("parquet-again.csv")["time"]], [time * 10**9 for time in range(9)])
    assert "Passes the 9 rows" in drafted("rig-*")[1]


for check in [compressed_files_in_any_order_of_columns, split_sound_keeps_its_gaps, files_that_seek]:
    with own_folder(check.__name__):
        check()
