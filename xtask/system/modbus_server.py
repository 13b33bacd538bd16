"""A Modbus server of pymodbus or libmodbus, with unit 1 alone, on loopback or behind a pseudo-terminal.

usage: modbus_server.py pymodbus|LIBRARY tcp|rtu

It prints where it is, and then each state of the holding registers from 200 and of the coils from 20.
"""

import asyncio
import ctypes
import os
import select
import socket
import struct
import sys
import threading
import time
import tty

SIZE = 400


def words(form, *values):
    data = struct.pack(">" + form, *values)
    return list(struct.unpack(f">{len(data) // 2}H", data))


def swapped(registers):
    return [(register >> 8) | (register & 0xFF) << 8 for register in registers]


def table(contents):
    values = [0] * SIZE
    for first, part in contents.items():
        values[first : first + len(part)] = part
    return values


HOLDING = table({
    0: words("f", 230.5),
    2: words("f", -0.15625)[::-1],
    4: swapped(words("I", 4_000_000_000)),
    6: swapped(words("d", 6.02214076e23))[::-1],
    12: words("hq", -123, -(2**62) - 1),
    17: words("6s", b"PM5100"),
    200: [1] * 7,
})
INPUT = table({100: words("70f", *(number / 4 for number in range(70)))})
COILS = table({0: [1, 0, 0, 1], 11: [1], 20: [1, 0, 1]})
DISCRETE = table({9: [1]})


def watch(registers, coils):
    seen = None
    while True:
        data = struct.pack(">7H", *registers())
        state = (*struct.unpack(">fh", data[:6]), *struct.unpack("<i", data[6:10]), *struct.unpack(">H", data[12:]), *map(int, coils()))
        if state != seen:
            print(*state, flush=True)
        seen = state
        time.sleep(0.005)


def terminal():
    ours, theirs = os.openpty()
    tty.setraw(theirs)
    return ours, os.ttyname(theirs)


def bridge(one, other):
    while True:
        for end in select.select([one, other], [], [])[0]:
            os.write(other if end == one else one, os.read(end, 4096))


def background(work, *arguments):
    threading.Thread(target=work, args=arguments, daemon=True).start()


async def pymodbus(link):
    from pymodbus.datastore import ModbusSequentialDataBlock, ModbusServerContext, ModbusSlaveContext
    from pymodbus.server import ModbusSerialServer, ModbusTcpServer

    # Its blocks count from 1.
    tables = {"hr": HOLDING, "ir": INPUT, "co": COILS, "di": DISCRETE}
    unit = ModbusSlaveContext(**{name: ModbusSequentialDataBlock(1, values) for name, values in tables.items()})
    context = ModbusServerContext({1: unit}, single=False)
    if link == "tcp":
        server = ModbusTcpServer(context, address=("127.0.0.1", 0), ignore_missing_slaves=True)
        await server.listen()
        place = f"127.0.0.1:{server.transport.sockets[0].getsockname()[1]}"
    else:
        (ours, place), (other, port) = terminal(), terminal()
        background(bridge, ours, other)
        server = ModbusSerialServer(context, port=port, baudrate=115200, ignore_missing_slaves=True)
        await server.listen()
    print(place, flush=True)
    background(watch, lambda: unit.getValues(3, 200, 7), lambda: unit.getValues(1, 20, 4))
    await asyncio.Event().wait()


class Mapping(ctypes.Structure):
    """`modbus_mapping_t`"""

    _fields_ = [
        ("sizes", ctypes.c_int * 8),
        ("coils", ctypes.POINTER(ctypes.c_uint8)),
        ("discrete", ctypes.POINTER(ctypes.c_uint8)),
        ("input", ctypes.POINTER(ctypes.c_uint16)),
        ("holding", ctypes.POINTER(ctypes.c_uint16)),
    ]


def libmodbus(path, link):
    library = ctypes.CDLL(path)
    library.modbus_new_tcp.restype = library.modbus_new_rtu.restype = ctypes.c_void_p
    library.modbus_mapping_new.restype = ctypes.POINTER(Mapping)
    mapping = library.modbus_mapping_new(SIZE, SIZE, SIZE, SIZE)
    tables = mapping.contents
    for number in range(SIZE):
        tables.coils[number], tables.discrete[number] = COILS[number], DISCRETE[number]
        tables.input[number], tables.holding[number] = INPUT[number], HOLDING[number]
    if link == "tcp":
        listener = socket.create_server(("127.0.0.1", 0))
        context = ctypes.c_void_p(library.modbus_new_tcp(b"127.0.0.1", 0))
        print(f"127.0.0.1:{listener.getsockname()[1]}", flush=True)
    else:
        ours, place = terminal()
        context = ctypes.c_void_p(library.modbus_new_rtu(place.encode(), 115200, ctypes.c_char(b"N"), 8, 1))
        library.modbus_set_slave(context, 1)
        # After a request to another unit, it takes what comes within this time for that unit's answer.
        library.modbus_set_response_timeout(context, 0, 20_000)
        library.modbus_set_socket(context, ours)
        print(place, flush=True)
    background(watch, lambda: tables.holding[200:207], lambda: tables.coils[20:24])
    request = (ctypes.c_uint8 * 260)()
    while True:
        if link == "tcp":
            connection, _ = listener.accept()
            library.modbus_set_socket(context, connection.fileno())
        while (length := library.modbus_receive(context, request)) >= 0:
            if length > 0 and request[6 if link == "tcp" else 0] == 1:
                library.modbus_reply(context, request, length, mapping)


if sys.argv[1] == "pymodbus":
    asyncio.run(pymodbus(sys.argv[2]))
else:
    libmodbus(*sys.argv[1:])
