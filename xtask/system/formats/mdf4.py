"""Random MDF files as asammdf writes and reads them, and bus logs as python-can does."""

import datetime
import random
from pathlib import Path

import can
import numpy as np
from asammdf import MDF, Signal
from asammdf.blocks.conversion_utils import from_dict
from common import SEEDS, agree, drafted, headers, replay

START = datetime.datetime(2024, 5, 6, 7, 8, 9, tzinfo=datetime.timezone(datetime.timedelta(hours=2)))
INTEGERS = [order + kind for order in "<>" for kind in ["u1", "i1", "u2", "i2", "u4", "i4", "i8"]]
FLOATS = [order + kind for order in "<>" for kind in ["f2", "f4", "f8"]]
# Every method of compression, and then the other versions.
VARIANTS = [("4.30", method) for method in range(1, 7)] + [
    ("4.00", 0),
    ("4.10", 0),
    ("4.10", 1),
    ("4.11", 2),
    ("4.20", 2),
]


def conversions(rng):
    keys = sorted(rng.sample(range(0, 120, 2), 5))
    points = {f"raw_{n}": key for n, key in enumerate(keys)} | {f"phys_{n}": rng.uniform(-9, 9) for n in range(5)}
    return {
        "linear": {"a": rng.uniform(-3, 3), "b": rng.uniform(-50, 50)},
        "rational": {f"P{n}": rng.uniform(0.5, 3) for n in range(1, 7)},
        "formula": {"formula": rng.choice(["2 * X - sin(X) / 3", "sqrt(X + 1) * -2.5e-1", "(X - 4) ** 2 / 7"])},
        "between": points | {"interpolation": True},
        "nearest": points,
        "steps": {"lower_0": 0, "upper_0": 10, "phys_0": 1.5, "lower_1": 40, "upper_1": 70, "phys_1": -2, "default": 9},
        "gear": {"val_0": 0, "text_0": "Park", "val_1": 1, "text_1": "Rück", "default_addr": b"other"},
        "band": {"lower_0": 0, "upper_0": 30, "text_0": "low", "lower_1": 60, "upper_1": 90, "text_1": "high"},
    }


def signals(rng, times):
    draw, count = np.random.default_rng(rng.getrandbits(32)), len(times)
    whole = np.frombuffer(draw.bytes(8 * count), rng.choice(INTEGERS), count)
    encoding = rng.choice(["utf-8", "latin-1", "utf-16-le"])
    words = np.array([("é" * rng.randrange(5) + "añ").encode(encoding) for _ in times])
    words = words.astype(f"S{words.itemsize + 1 & ~1}")
    grid = np.rec.fromarrays([draw.integers(0, 999, (count, 2, 3))], [("grid", "<u2", (2, 3))])
    yield Signal(whole, times, name="whole")
    yield Signal(draw.normal(0, 50, count).astype(rng.choice(FLOATS)), times, name="real", unit="N·m")
    yield Signal(draw.normal(size=count), times, name="flawed", invalidation_bits=draw.random(count) < 0.3)
    yield Signal(words, times, name="word", encoding=encoding)
    yield Signal(grid, times, name="grid")
    for name, conversion in conversions(rng).items():
        kind = "<f8" if name == "steps" else rng.choice(INTEGERS)
        raw = draw.integers(0, 3 if name == "gear" else 127, count).astype(kind)
        yield Signal(raw, times, name=name, conversion=from_dict(conversion))


def write(path, number):
    rng = random.Random(number)
    version, compression = VARIANTS[number % len(VARIANTS)]
    file = MDF(version=version)
    file.header.start_time = START
    # Small fragments make lists of blocks.
    file.configure(write_fragment_size=rng.choice([1000, 4096, 4 << 20]))
    file.append([Signal(np.arange(7.0), np.arange(7.0), name="other")], acq_name="slow")
    times = np.cumsum([rng.uniform(0.005, 0.02) for _ in range(rng.randrange(1, 400))])
    file.append(list(signals(rng, times)), acq_name="fast", common_timebase=True)
    file.save(path, overwrite=True, compression=compression)


def column(file, name):
    if name == "grid[1][2]":
        return file.get("grid").samples["grid"][:, 1, 2].tolist()
    signal = file.get(name.removesuffix(".raw"), raw=name.endswith(".raw"), ignore_invalidation_bits=True)
    values = signal.samples.tolist()
    if name == "word":
        encoding = {6: "latin-1", 7: "utf-8", 8: "utf-16-le"}[file.get_channel_metadata(name).data_type]
        # NumPy drops the zero that ends a letter of UTF-16.
        return [(value + b"\0" * (encoding == "utf-16-le")).decode(encoding) for value in values]
    if name in ("gear", "band"):
        return [value.decode() for value in values]
    invalid = signal.invalidation_bits
    return values if invalid is None else [None if flag else value for value, flag in zip(values, invalid)]


def read(path):
    """Each row as its nanoseconds after the start, and its values."""
    with MDF(path) as file:
        times = [round(time * 1e9) for time in file.get("whole").timestamps]
        return list(zip(times, *(column(file, name) for name in headers("mdf"))))


for number in (seed * len(VARIANTS) + variant for seed in SEEDS for variant in range(len(VARIANTS))):
    write(path := f"asammdf-{number}.mf4", number)
    replay({"mdf": path})
    agree(path, "mdf", read(path), 1e-12)

plan, text = drafted(path)
source = plan["source"]["fast"]
assert (source["kind"], source["time"], source["columns"]["real"]["unit"]) == ("mdf", {"unit": "datetime"}, "N·m"), text
assert plan["source"]["slow"]["rate"] == "1 Hz", text

for seed in SEEDS:
    rng = random.Random(seed)
    with can.MF4Writer(path := f"bus-{seed}.mf4", compression_level=seed % 3) as log:
        for number in range(300):
            size, is_extended = rng.choice([0, 1, 8, 8, 12, 64]), rng.random() < 0.5
            frame = can.Message(
                timestamp=log._start_time + number / 500,
                channel=rng.choice([1, 2]),
                arbitration_id=rng.getrandbits(29 if is_extended else 11) if number % 5 else 0x123,
                is_extended_id=is_extended and number % 5 > 0,
                is_fd=size > 8,
                is_error_frame=number == 7,
                is_remote_frame=number == 9,
                data=rng.randbytes(size),
            )
            log(frame)
    frames = [frame for frame in can.MF4Reader(path) if frame.channel == 2]
    rows = [
        (None, frame.arbitration_id, frame.is_extended_id, len(frame.data))
        + tuple(frame.data[byte] if byte < len(frame.data) else None for byte in (0, 7, 63))
        for frame in frames
        if not (frame.is_error_frame or frame.is_remote_frame)
    ]
    assert "the logger has noted 1 error frame" in replay({"frames": path})
    agree(path, "frames", rows)

# A log is known by its content, and its plan says so where its name does not.
Path("bus.dbc").write_text('BO_ 291 Pump: 1 Rig\n SG_ Flow : 0|8@1+ (0.5,0) [0|127] "l/s" Rig\n')
Path("bus.dat").write_bytes(Path(path).read_bytes())
plan, text = drafted("bus.dat", "--dbc", "bus.dbc")
assert {(source["kind"], source["message"], source["mdf"]) for source in plan["source"].values()} == {
    ("can", "Pump", True)
}, text
