"""Random TDMS files give the values that npTDMS reads. It writes only plain segments, so the others are made here."""

import logging
import random
import struct
from pathlib import Path

import nptdms
import numpy as np
from common import SEEDS, drafted, nanos, replay, same, written
from nptdms.log import log_manager
from nptdms.timestamp import TdmsTimestamp

log_manager.set_level(logging.ERROR)
GROUP, CHANNELS = "Rig's", ["a", "b", "Third one"]
START = np.datetime64("2024-03-01T12:00:00.250000")
TIMING = {"wf_start_time": START, "wf_increment": 1 / 2560, "wf_start_offset": 0.5, "unit_string": "N"}
CODES = {"i1": 1, "i2": 2, "i4": 3, "i8": 4, "u1": 5, "u2": 6, "u4": 7, "u8": 8, "f4": 9, "f8": 10, "?": 0x21}
DAQMX_CODES = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8"]


def values(rng: random.Random, kind: str, count: int) -> np.ndarray:
    generator = np.random.default_rng(rng.getrandbits(32))
    if kind[0] in "f?":
        return (generator.normal(size=count) * 100 if kind[0] == "f" else generator.random(count) < 0.5).astype(kind)
    return np.frombuffer(generator.bytes(count * int(kind[1])), kind)


def text(order: str, words: str) -> bytes:
    return struct.pack(order + "I", len(words.encode())) + words.encode()


def entry(order: str, channel: str, index: bytes, properties: dict) -> bytes:
    data = text(order, f"/'Rig''s'/'{channel}'") + index + struct.pack(order + "I", len(properties))
    for name, value in properties.items():
        data += text(order, name)
        if isinstance(value, np.datetime64):
            seconds, micros = divmod(int((value - np.datetime64("1904-01-01", "us")).astype(int)), 10**6)
            stamp = (seconds << 64) + (micros << 64) // 10**6
            data += struct.pack(order + "I", 0x44) + stamp.to_bytes(16, "big" if order == ">" else "little")
        elif isinstance(value, str):
            data += struct.pack(order + "I", 0x20) + text(order, value)
        else:
            data += (
                struct.pack(order + "Id", 10, value)
                if isinstance(value, float)
                else struct.pack(order + "II", 7, value)
            )
    return data


def segment(order: str, entries: list[bytes] | None, data: bytes, flags: int) -> bytes:
    metadata = b"" if entries is None else struct.pack(order + "I", len(entries)) + b"".join(entries)
    contents = flags | 8 | (0 if entries is None else 2) | (64 if order == ">" else 0)
    return (
        b"TDSm"
        + struct.pack("<I", contents)
        + struct.pack(order + "IQQ", 4713, len(metadata) + len(data), len(metadata))
        + metadata
        + data
    )


def by_nptdms(rng: random.Random, path: Path) -> None:
    """Its channels come in any order and pieces, beside another group."""
    kinds = [rng.choice(list(CODES)), rng.choice(list(CODES)), rng.choice(["text", "time", "i8", "u8"])]

    def piece(kind: str, count: int) -> object:
        if kind == "text":
            return ["".join(rng.choices('ab é,"', k=rng.randrange(9))) for _ in range(count)]
        return START + values(rng, "u4", count).astype("m8[us]") if kind == "time" else values(rng, kind, count)

    with nptdms.TdmsWriter(path) as file:
        for chosen in [[0, 1, 2]] + [rng.sample(range(3), rng.randint(1, 3)) for _ in range(rng.randrange(20))]:
            objects = [
                nptdms.ChannelObject(GROUP, CHANNELS[n], piece(kinds[n], rng.choice([1, 7, 900])), TIMING)
                for n in chosen
            ]
            file.write_segment([nptdms.ChannelObject("Other", "a", values(rng, "f8", 3)), *objects])


def incremental(rng: random.Random, path: Path) -> None:
    """Segments of either byte order, interleaved or not, that say only what has changed."""
    kinds = dict(zip(CHANNELS, [rng.choice(list(CODES)), rng.choice(list(CODES)), rng.choice(["i2", "u4", "u8"])]))
    counts: dict[str, int] = {}
    listed: dict[str, bool] = {}
    data = b""
    for _ in range(rng.randint(1, 30)):
        order, is_new = rng.choice("<>"), not listed or rng.random() < 0.2
        changed = rng.sample(CHANNELS, 3 if not listed else rng.randrange(is_new, 4))
        listed, entries, usual = {} if is_new else listed, [], rng.choice([1, 5, 700])
        for name in changed:
            how, properties = (
                rng.choice(["none", "same", "new", "new"]) if name in counts else "new",
                {} if name in counts else TIMING,
            )
            counts[name], listed[name] = usual if how == "new" else counts[name], how != "none"
            index = struct.pack(order + "IIIQ", 20, CODES[kinds[name]], 1, usual)
            entries.append(entry(order, name, {"none": b"\xff" * 4, "same": bytes(4), "new": index}[how], properties))
        names = [name for name, has_data in listed.items() if has_data]
        is_interleaved = len({counts[name] for name in names}) == 1 and rng.random() < 0.6
        raw = b""
        for _ in range(rng.randint(1, 3)):
            columns = [values(rng, kinds[name], counts[name]).astype(order + kinds[name]) for name in names]
            raw += (
                np.rec.fromarrays(columns).tobytes()
                if is_interleaved
                else b"".join(column.tobytes() for column in columns)
            )
        data += segment(order, entries or None, raw, 4 * is_new + 32 * is_interleaved)
    path.write_bytes(data[: len(data) - rng.choice([0, rng.randint(0, len(raw) // 2)])])


def scale(number: int, kind: str, **properties: object) -> dict:
    named = {f"NI_Scale[{number}]_{kind}_{name}": value for name, value in properties.items()}
    return {f"NI_Scale[{number}]_Scale_Type": kind} | named


def listing(name: str, numbers: list[float]) -> dict:
    return {f"{name}_Size": len(numbers)} | {f"{name}[{index}]": number for index, number in enumerate(numbers)}


def sensors(rng: random.Random) -> list[tuple[float, float, str, dict]]:
    """For each scale: the middle and half the range of its input, its kind, and its properties."""
    leads = {"Lead_Wire_Resistance": 0.7, "Resistance_Configuration": rng.choice([2, 3, 4])}
    gauge = {
        "Poisson_Ratio": 0.3,
        "Gage_Resistance": 350.0,
        "Lead_Wire_Resistance": 1.5,
        "Initial_Bridge_Voltage": 1e-4,
    }
    gauge |= {"Gage_Factor": 2.1, "Bridge_Shunt_Calibration_Gain_Adjustment": 1.02, "Voltage_Excitation": 2.5}
    thermistor = {
        "R1_Reference_Resistance": 5e3,
        "A": 1.3e-3,
        "B": 2.3e-4,
        "C": 1e-7,
        "Temperature_Offset": 273.15,
    } | leads
    return [
        (0, 5, "Polynomial", listing("Coefficients", [0.1, 2.0, -0.3, 0.01, 1e-4])),
        (0, 5, "Table", listing("Pre_Scaled_Values", [3.0, 1.0, -4.0]) | listing("Scaled_Values", [9.0, -2.0, 5.0])),
        (
            0.1,
            0.07,
            "RTD",
            {
                "Current_Excitation": 1e-3,
                "R0_Nominal_Resistance": 100.0,
                "A": 3.9083e-3,
                "B": -5.775e-7,
                "C": -4.183e-12,
            }
            | leads,
        ),
        (1, 0.9, "Thermistor", {"Excitation_Type": 10134, "Excitation_Value": 1e-4} | thermistor),
        (1, 0.9, "Thermistor", {"Excitation_Type": 10322, "Excitation_Value": 2.5} | thermistor),
        *[
            (0, 0.01, "Strain", {"Configuration": code} | gauge)
            for code in [10183, 10184, 10185, 10188, 10189, 10271, 10272]
        ],
        *[
            (6e3, 5e3, "Thermocouple", {"Thermocouple_Type": code})
            for code in [10047, 10055, 10072, 10073, 10077, 10082, 10085, 10086]
        ],
        (200, 150, "Thermocouple", {"Thermocouple_Type": 10073, "Scaling_Direction": 1}),
    ]


def daqmx(rng: random.Random, path: Path, sensor: tuple[float, float, str, dict]) -> None:
    """A sensor, the difference of two inputs on two buffers, and a digital line."""
    order, rows, (middle, half, kind, settings), other = (
        rng.choice("<>"),
        rng.choice([1, 10, 100]),
        sensor,
        rng.choice(DAQMX_CODES[:6]),
    )

    def index(header: int, scalers: list[tuple[str, int, int, int]]) -> bytes:
        packed = [
            struct.pack(
                order + ("IIIII" if header == 0x1269 else "IIIBI"), DAQMX_CODES.index(ty), buffer, offset, 0, id
            )
            for ty, buffer, offset, id in scalers
        ]
        return (
            struct.pack(order + "IIIQI", header, 2**32 - 1, 1, rows, len(scalers))
            + b"".join(packed)
            + struct.pack(order + "III", 2, 6, 9)
        )

    def linear(number: int, source: int, slope: float) -> dict:
        return scale(number, "Linear", Slope=slope, Y_Intercept=float(middle), Input_Source=source)

    last = scale(4, rng.choice(["Add", "Subtract"]), Left_Operand_Input_Source=2, Right_Operand_Input_Source=3)
    entries = [
        entry(
            order,
            "a",
            index(0x1269, [("i2", 0, 2, 0)]),
            TIMING | linear(1, 0, half / 32768) | scale(2, kind, Input_Source=1, **settings),
        ),
        entry(
            order,
            "b",
            index(0x1269, [(other, 1, 3, 0), ("u2", 0, 4, 1)]),
            TIMING | linear(2, 0, 0.5) | linear(3, 1, 3.0) | last,
        ),
        entry(
            order, "Third one", index(0x126A, [("u1", 1, rng.randrange(24), 0)]), TIMING | {"NI_Number_Of_Scales": 1}
        ),
    ]
    path.write_bytes(
        b"".join(
            segment(
                order, entries if n == 0 else None, rng.randbytes(15 * rows * rng.randint(1, 3)), 128 + 4 * (n == 0)
            )
            for n in range(3)
        )
    )


def spelled(value: object) -> object:
    if not isinstance(value, TdmsTimestamp):
        return str(value)
    return nanos("1904-01-01T00:00Z") + int(value.seconds) * 10**9 + (int(value.second_fractions) * 10**9 + 2**63 >> 64)


def check(path: Path, tolerance: float = 0) -> None:
    group = nptdms.TdmsFile(path, raw_timestamps=True)[GROUP]
    rows = max(len(group[name]) for name in CHANNELS)
    replay({"tdms": path})
    got = written("tdms.csv")
    same(
        f"{path}: time",
        [nanos(time) for time in got["time"]],
        [nanos(f"{START}Z") + 500_000_000 + 390_625 * n for n in range(rows)],
    )
    for name in "ab":
        wanted = np.full(rows, np.nan)
        wanted[: len(group[name])] = group[name][:]
        found = [float(cell or "nan") for cell in got[name]]
        np.testing.assert_allclose(
            found, wanted, rtol=1e-11 if tolerance else 0, atol=tolerance, err_msg=f"{path}: {name}"
        )
    third = group["Third one"][:]
    found = [nanos(cell) if cell and third.dtype.names else cell.removeprefix("'") for cell in got["c"]]
    same(f"{path}: c", found, [spelled(value) for value in third] + [""] * (rows - len(third)))


for seed in SEEDS:
    rng = random.Random(seed)
    for number in range(30):
        make = incremental if number % 3 else by_nptdms
        path = Path(f"{make.__name__}-{seed}-{number}.tdms")
        make(rng, path)
        check(path)
    for number, sensor in enumerate(sensors(rng)):
        daqmx(rng, path := Path(f"daqmx-{seed}-{number}.tdms"), sensor)
        # npTDMS has NIST's approximate inverses.
        check(path, 0.07 if sensor[2] == "Thermocouple" else 1e-11)

plan, _ = drafted(f"by_nptdms-{SEEDS[0]}-0.tdms")
source = plan["source"]["rig_s"]
assert (source["group"], source["rate"], source["time"]) == (GROUP, "2.56 kHz", {"unit": "datetime"}), source
assert plan["source"]["Other"]["group"] == "Other"
