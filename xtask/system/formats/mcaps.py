"""Random MCAP files as the packages mcap and mcap-ros2-support write and read them."""

import json
import random
import re
from pathlib import Path

from common import SEEDS, agree, drafted, headers, replay
from mcap.reader import make_reader
from mcap.writer import CompressionType, IndexType, Writer
from mcap_ros2._dynamic import serialize_dynamic
from mcap_ros2.decoder import DecoderFactory

START = 1_700_000_000_000_000_000
INTEGERS = {"int8": 7, "uint8": 8, "int16": 15, "uint16": 16, "int32": 31, "uint32": 32, "int64": 63, "uint64": 63}
RULE = "\n" + "=" * 80 + "\nMSG: "
SHARED = (
    f"{RULE}std_msgs/Header\nbuiltin_interfaces/Time stamp\nstring frame_id"
    f"{RULE}builtin_interfaces/Time\nint32 sec\nuint32 nanosec"
)


class Messages:
    """Its fields have a random order, and others lie between them, so each is aligned in many ways."""

    def __init__(self, rng):
        floats = ["float32", "float64"]
        pose = [(rng.choice(floats), "", "x"), (rng.choice(floats), "[3]", "spin")]
        state = [("std_msgs/Header", "", "header"), ("bool", "", "ok"), (rng.choice([*INTEGERS]), "", "count")]
        state += [("Pose", "", "pose"), (rng.choice(floats), "[]", "levels"), ("Pose", "[<=3]", "path")]
        state += [("string", "[]", "names")]
        for fields in (pose, state):
            kinds = [*INTEGERS, *floats, "bool", "string"]
            fields += [(rng.choice(kinds), rng.choice(["", "[]", "[3]"]), f"spare{n}") for n in range(4)]
            rng.shuffle(fields)
        self.rng, self.fields = rng, {"State": state, "Pose": pose}
        text = ["\n".join(f"{kind}{count} {name}" for kind, count, name in fields) for fields in (state, pose)]
        self.definition = f"uint8 IDLE=0 # a constant\n{text[0]}{RULE}rig/Pose\n{text[1]}{SHARED}"

    def draw(self, kind, count=""):
        rng = self.rng
        if count:
            return [self.draw(kind) for _ in range(3 if count == "[3]" else rng.randrange(4))]
        if kind in self.fields:
            return {name: self.draw(inner, count) for inner, count, name in self.fields[kind]}
        if kind in INTEGERS:
            return rng.randrange(0 if kind[0] == "u" else -(1 << INTEGERS[kind]), 1 << INTEGERS[kind])
        if kind == "std_msgs/Header":
            return {"stamp": {"sec": 1_700_000_000, "nanosec": rng.randrange(10**9)}, "frame_id": self.draw("string")}
        return {"bool": rng.random() < 0.5, "string": 'aé"b,c'[: rng.randrange(7)]}.get(kind, rng.gauss(0, 100))


def write(path, variant):
    rng = random.Random(variant)
    messages, is_indexed = Messages(rng), variant % 2 == 0
    encode = serialize_dynamic("rig/msg/State", messages.definition)["rig/msg/State"]
    summary = dict.fromkeys(["repeat_channels", "repeat_schemas", "use_statistics"], is_indexed)
    with open(path, "wb") as file:
        writer = Writer(
            file,
            chunk_size=rng.choice([500, 20_000, 1 << 20]),
            compression=[CompressionType.NONE, CompressionType.LZ4, CompressionType.ZSTD][variant % 3],
            index_types=IndexType.ALL if is_indexed else IndexType.NONE,
            use_chunking=variant % 4 != 3,
            use_summary_offsets=is_indexed,
            **summary,
        )
        writer.start()
        ros = writer.register_schema("rig/msg/State", "ros2msg", messages.definition.encode())
        described = {"type": "object", "properties": {"pose": {"properties": {"x": {"type": "number", "unit": "m"}}}}}
        schema = writer.register_schema("State", "jsonschema", json.dumps(described).encode()) if variant % 5 else 0
        cdr, text = writer.register_channel("/cdr", "cdr", ros), writer.register_channel("/json", "json", schema)
        writer.add_attachment(0, 0, "notes", "text/plain", b"\x05" * 99)
        # With so much jitter, the times of chunks overlap.
        jitter = 1 if variant % 8 in range(2, 6) else 10**8
        for number in range(rng.randrange(40, 200)):
            for channel, pack in ((cdr, encode), (text, lambda message: json.dumps(message).encode())):
                time = START + number * 10**7 + rng.randrange(jitter)
                writer.add_message(channel, time, pack(messages.draw("State")), time + 5)
        writer.finish()


def field(value, name):
    for step in re.findall(r"\w+", name):
        if step.isdigit() and int(step) >= len(value):
            return None
        value = value[int(step)] if step.isdigit() else value[step] if isinstance(value, dict) else getattr(value, step)
    return value


def read(path, topic):
    """Each row as its nanoseconds since 1970, and its values."""
    rows, ros = [], DecoderFactory()
    with open(path, "rb") as file:
        for schema, _, message in make_reader(file).iter_messages([f"/{topic}"]):
            decode = json.loads if topic == "json" else ros.decoder_for("cdr", schema)
            value = decode(message.data)
            rows.append((message.log_time, *(field(value, name) for name in headers(topic))))
    return rows


for variant in (12 * seed + variant for seed in SEEDS for variant in range(12)):
    write(path := f"mcap-{variant}.mcap", variant)
    replay({"cdr": path, "json": path, "stamped": path})
    rows = {topic: read(path, topic) for topic in ("cdr", "json")}
    agree(path, "cdr", rows["cdr"])
    agree(path, "json", rows["json"])
    agree(path, "stamped", sorted((START + row[1], row[4]) for row in rows["cdr"]))

write("whole.mcap", 2)
plan, text = drafted("whole.mcap", "--topic", "/json")
(source,) = plan["source"].values()
assert (source["kind"], source["topic"], source["columns"]["pose_x"]["unit"]) == ("mcap", "/json", "m"), text

write("whole.mcap", 3)
whole = Path("whole.mcap").read_bytes()
Path("cut.mcap").write_bytes(whole[: len(whole) // 2])
assert "it was cut short" in replay({"json": "cut.mcap"})
count = len(Path("json.csv").read_text().splitlines()) - 1
assert count > 10
agree("cut.mcap", "json", read("whole.mcap", "json")[:count])
