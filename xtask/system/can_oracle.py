"""Random DBC files and logs, and what cantools and python-can make of them. It works in the current folder.

    make SEED       writes random.dbc, random.toml and the logs
    decoded LOG DIR holds DIR/MESSAGE.csv to the frames of LOG
    received DIR    the same for a live run, against what candump heard beside it
"""

import csv
import math
import random
import struct
import sys
from decimal import Decimal
from pathlib import Path

import can
import cantools

LOGS = ["drive.log", "drive.asc", "drive.blf"]
FRAMES = 60
# Name, identifier, bytes, and kind. The plan sends those that are "echoed" on to a second bus.
MESSAGES = [
    ("Plain", 0x123, 8, "echoed"),
    ("Twin", 0x8000_0123, 5, "echoed"),
    ("Wide", 0x7FF, 64, "echoed"),
    ("Paged", 0x001, 24, "multiplexed"),
    ("Nested", 0x9FFF_FFFF, 32, "nested"),
    ("Group", 0x8CF0_04FE, 8, "j1939"),
]


def bits_of(start, length, is_intel):
    if is_intel:
        return list(range(start, start + length))
    first = start // 8 * 8 + 7 - start % 8
    return [bit // 8 * 8 + 7 - bit % 8 for bit in range(first, first + length)]


class Draft:
    """The lines of one message, whose signals overlap only where they are on different pages."""

    def __init__(self, rng, name, identifier, size):
        self.rng, self.name, self.id, self.size = rng, name, identifier, size
        self.lines, self.later, self.labelled = [f"BO_ {identifier} {name}: {size} ECU"], [], []

    def add(self, taken, mark="", length=None):
        rng = self.rng
        for _ in range(100):
            bits = length or rng.choice([1, 2, 3, 7, 8, 11, 12, 16, 21, 32, 32, 33, 47, 57, 63, 64, 64])
            start, is_intel = rng.randrange(8 * self.size), rng.random() < 0.5
            used = bits_of(start, bits, is_intel)
            if max(used) < 8 * self.size and not taken & set(used):
                break
        else:
            return None
        taken |= set(used)
        name, sign, factor, offset = f"S{len(self.lines)}", rng.choice("+-"), 1, 0
        if length:
            sign = "+"
        elif bits in (32, 64) and rng.random() < 0.5:
            self.later.append(f"SIG_VALTYPE_ {self.id} {name} : {bits // 32};")
        elif bits < 40:
            factor, offset = rng.choice([1, 1, 4, -2, 0.1, 0.125, -0.03, "1E-005"]), rng.choice([0, 0, -40, 273.15])
            if bits <= 3 and sign == "+":
                self.later.append(f'VAL_ {self.id} {name} 0 "Off, or \\"idle\\"" 1 "Läuft" ;')
                self.labelled.append(name)
        self.lines.append(f' SG_ {name} {mark}: {start}|{bits}@{int(is_intel)}{sign} ({factor},{offset}) [0|0] "" ECU')
        return name

    def fill(self, kind):
        taken = set()
        if kind not in ("multiplexed", "nested"):
            for _ in range(self.size):
                self.add(taken)
            return
        top = self.add(taken, "M ", 2)
        self.add(taken)
        for page in range(4):
            own = set(taken)
            if kind == "nested" and page == 2:
                continue
            pages = "1-2" if kind == "nested" and page == 1 else f"{page}-{page}"
            inner = self.add(own, f"m{page}M ", 1) if kind == "nested" and page == 3 else None
            for name in filter(None, [inner, *(self.add(own, f"m{page} ") for _ in range(2))]):
                self.later += [f"SG_MUL_VAL_ {self.id} {name} {top} {pages};"] * (kind == "nested")
            for value in (0, 1) if inner else ():
                name = self.add(set(own), f"m{value} ", 9)
                self.later.append(f"SG_MUL_VAL_ {self.id} {name} {inner} {value}-{value};")


def plan_of(draft, kind, message):
    columns = [f"{signal.name} = {{}}" for signal in message.signals]
    columns += [f'{name}_label = {{ signal = "{name}", labels = true }}' for name in draft.labelled]
    columns += ["source_address = {}"] * (kind == "j1939")
    bus = f'kind = "can"\ndbc = "random.dbc"\nmessage = "{draft.name}"\nbitrate = 1_000_000\ndata_bitrate = 5_000_000\n'
    text = f'[source.{draft.name}]\n{bus}interface = "can0"\nclass = "event"\nburst = 100\n'
    text += f'exact_times = {str(kind != "echoed").lower()}\ncolumns = {{ {", ".join(columns)} }}\n'
    text += f'[sink.{draft.name}_file]\nfrom = "{draft.name}"\nkind = "csv"\npath = "{draft.name}.csv"\n'
    if kind == "echoed":
        outputs = ", ".join(f"{signal.name} = {{ safe = {signal.offset} }}" for signal in message.signals)
        text += f'[sink.{draft.name}_echo]\nfrom = "{draft.name}"\n{bus}interface = "can1"\n'
        text += f"constant_delay = false\ncolumns = {{ {outputs} }}\n"
    return text


def database():
    return cantools.database.load_file("random.dbc", encoding="cp1252")


def make(seed):
    rng = random.Random(seed)
    drafts = [Draft(rng, *message[:3]) for message in MESSAGES]
    for draft, (*_, kind) in zip(drafts, MESSAGES):
        draft.fill(kind)
    formats = ["StandardCAN", "ExtendedCAN", "reserved", "J1939PG", *["reserved"] * 10, "StandardCAN_FD", "ExtendedCAN_FD"]
    lines = ['VERSION ""', "NS_ :", "BS_:", "BU_: ECU", *(line for draft in drafts for line in draft.lines)]
    lines += ['CM_ BO_ 291 "Two lines;\r\nBO_ 1 Unreal: 8 ECU";', 'BA_DEF_ BO_ "GenMsgCycleTime" INT 0 1000;']
    lines += ['BA_DEF_ BO_ "VFrameFormat" ENUM ' + ",".join(f'"{name}"' for name in formats) + ";"]
    lines += ['BA_DEF_DEF_ "GenMsgCycleTime" 10;', 'BA_DEF_DEF_ "VFrameFormat" "StandardCAN";']
    for _, identifier, size, kind in MESSAGES:
        lines += [f'BA_ "VFrameFormat" BO_ {identifier} {3 if kind == "j1939" else (identifier >> 31) + 14 * (size > 8)};']
    lines += [line for draft in drafts for line in draft.later]
    Path("random.dbc").write_bytes("\r\n".join(lines + [""]).encode("cp1252"))
    known, frames = database(), []
    Path("random.toml").write_text(
        "".join(plan_of(draft, kind, known.get_message_by_name(name)) for draft, (name, *_, kind) in zip(drafts, MESSAGES))
    )
    for _ in range(FRAMES):
        for name, identifier, size, kind in rng.sample(MESSAGES, len(MESSAGES)):
            while True:
                data = rng.choice([rng.randbytes(size)] * 8 + [bytes([0x80]) * size, bytes([0x7F, 0xFF]) * size])[:size]
                if all(map(math.isfinite, known.get_message_by_name(name).decode(data, False).values())):
                    break
            if kind == "j1939":
                identifier = identifier & 0x83FF_FF00 | rng.randrange(8) << 26 | rng.randrange(254)
            frames.append(dict(arbitration_id=identifier & 0x1FFF_FFFF, is_extended_id=identifier >> 31 == 1, data=data, is_fd=size > 8))
        frames.append(dict(arbitration_id=0x124, is_extended_id=False, data=rng.randbytes(rng.randrange(9))))
        frames.append(dict(arbitration_id=0x123, is_extended_id=False, is_remote_frame=True, dlc=8))
    for name in LOGS:
        with can.Logger(name) as log:
            # Objects then straddle the containers of BLF.
            log.max_container_size = 5000
            for number, frame in enumerate(frames):
                log(can.Message(timestamp=1_700_000_000 + number * 0.005, channel=0, **frame))


def frames_of(log, name):
    (identifier, kind), = [(identifier, kind) for other, identifier, _, kind in MESSAGES if other == name]
    mask = 0x83FF_FF00 if kind == "j1939" else 0xFFFF_FFFF
    frames = [frame for frame in can.LogReader(log) if not frame.is_remote_frame]
    return [frame for frame in frames if (frame.arbitration_id | frame.is_extended_id << 31) & mask == identifier & mask]


def check_rows(log, folder, is_timed):
    known = database()
    for name, *_, kind in MESSAGES:
        message, frames = known.get_message_by_name(name), frames_of(log, name)
        rows = list(csv.DictReader(Path(folder, f"{name}.csv").open(encoding="utf-8")))
        assert len(rows) == len(frames) == FRAMES, (name, len(rows), len(frames))
        for row, frame in zip(rows, frames):
            time, values, words = row.pop("time"), message.decode(frame.data, False), message.decode(frame.data)
            assert not is_timed(kind) or abs(Decimal(time) - Decimal(f"{frame.timestamp:.6f}")) <= Decimal("1e-6"), (name, time, frame)
            values["source_address"] = frame.arbitration_id & 0xFF
            for column, cell in row.items():
                # CSV has a quote before text that a spreadsheet would take for a formula.
                cell = cell.removeprefix("'")
                wanted = words.get(column.removesuffix("_label")) if column.endswith("_label") else values.get(column)
                if wanted is None or hasattr(wanted, "name"):
                    agrees = cell == str("" if wanted is None else wanted).replace('\\"', '"')
                elif cell.lstrip("-").isdigit():
                    agrees = int(cell) == wanted
                else:
                    agrees = struct.pack("d", float(cell)) == struct.pack("d", wanted)
                assert agrees, f"{column} of {name} is {cell}, and not {wanted}, in {frame}"


def received(folder):
    check_rows(f"{folder}/can0.log", folder, lambda kind: kind != "echoed")
    known = database()
    for name, _, size, kind in MESSAGES:
        if kind == "echoed":
            message = known.get_message_by_name(name)
            # A value passes as a float, which has 53 bits.
            heard, sent = (
                [{key: float(value) for key, value in message.decode(frame.data, False).items()} for frame in frames_of(f"{folder}/{bus}.log", name)]
                for bus in ("can0", "can1")
            )
            safe = {signal.name: signal.offset for signal in message.signals}
            assert sent[0] == sent[-1] == safe, (name, sent[0], sent[-1])
            assert [values for values in sent if values != safe] == heard, (name, len(sent))
            assert all(len(frame.data) == size and frame.is_fd == (size > 8) for frame in frames_of(f"{folder}/can1.log", name))


match sys.argv[1:]:
    case ["make", seed]:
        make(int(seed))
    case ["decoded", log, folder]:
        check_rows(log, folder, lambda _: True)
    case ["received", folder]:
        received(folder)
    case _:
        sys.exit(__doc__)
