"""The requirement of response.toml in Reelay. Prints its violations, and the processor time of the monitor alone."""

import time

import reelay

with open("rows.csv") as file:
    rows = [{"force": float(line.split(",")[1])} for line in list(file)[1:]]
monitor = reelay.discrete_timed_monitor("{force < 155} or once[0:50]{force < 105}", semantics="boolean", condense=True)
start = time.process_time()
changes = list(filter(None, map(monitor.update, rows)))
seconds = time.process_time() - start
print(sum(not change["value"] for change in changes), seconds)
