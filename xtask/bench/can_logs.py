"""`write` makes a DBC file of four messages, and logs of them. `LOG MESSAGE…` times cantools from a log to CSV files."""

import csv
import random
import sys
import time

import can
import cantools

FRAMES = 400_000
SIGNALS = [
    "Speed : 0|16@1+ (0.125,0)",
    "Torque : 23|12@0- (0.5,0)",
    "Mode : 24|4@1+ (1,0)",
    "Coolant : 32|8@1+ (1,-40)",
    "Pedal : 40|8@1+ (0.4,0)",
    "Boost : 48|12@1+ (0.001,0)",
    "Counter : 60|4@1+ (1,0)",
]


def write():
    with open("can.dbc", "w") as dbc:
        dbc.write('VERSION ""\nNS_ :\nBS_:\nBU_: ECU\n')
        for number in range(4):
            dbc.write(f"BO_ {0x100 + number} M{number}: 8 ECU\n")
            dbc.writelines(f' SG_ {signal} [0|0] "" ECU\n' for signal in SIGNALS)
    for name in ("can.log", "can.asc", "can.blf"):
        rng = random.Random(0)
        with can.Logger(name) as log:
            for number in range(FRAMES):
                at = 1_700_000_000 + number / 4000
                log(can.Message(at, 0x100 + number % 4, False, data=rng.randbytes(8), channel=0))


def decode(log, names):
    database, writers = cantools.database.load_file("can.dbc"), {}
    files = [open(f"cantools-{name}.csv", "w", newline="") for name in names]
    start = time.perf_counter()
    for name, file in zip(names, files):
        message, writer = database.get_message_by_name(name), csv.writer(file, lineterminator="\n")
        writer.writerow(["time", *(signal.name for signal in message.signals)])
        writers[message.frame_id] = message.decode, writer.writerow
    for frame in can.LogReader(log):
        if found := writers.get(frame.arbitration_id):
            found[1]([frame.timestamp, *found[0](frame.data, decode_choices=False).values()])
    for file in files:
        file.close()
    print(f"cantools {cantools.__version__}", time.perf_counter() - start)


write() if sys.argv[1] == "write" else decode(sys.argv[1], sys.argv[2:])
