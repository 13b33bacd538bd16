"""Temporal formulas by rtamt, and `lti`, `pid` and closed loops by python-control.

`make SEED` writes random.toml and its logs. `check SEED` holds the results of a run to those of the two.
"""

import json
import random
import sys

import control
import numpy as np
import rtamt

PERIOD = 0.01
ROWS = 600
FORMULAS = 24
# QStream's name, and rtamt's.
FUNCTIONS = {
    "once": "once",
    "historically": "historically",
    "since": "since",
    "eventually": "eventually",
    "throughout": "always",
    "until": "until",
}
GAINS = "kp := {}, ki := {}, kd := {}, tf := {}"
# The gains, the plant, and the delay that is asked for, in ms.
LOOPS = [
    ((2, 3, 0.05, 0.02), ([4], [0.05, 0.6, 1]), 4),
    ((0.6, 1.5, 0.02, 0.01), ([4], [0.05, 0.6, 1]), 75),
    ((0.8, 0.2, 0.1, 0.03), ([-0.1, 2], [0.2, 1, 0]), 33),
]
STEP_ROW = 10


def formula(rng, depth):
    """Returns it in both spellings, and how many rows it looks ahead."""
    kind = rng.choice(["not", "and", "or"] + 2 * list(FUNCTIONS))
    if depth == 0:
        test = f"{rng.choice('xy')} {rng.choice(['<', '<=', '>', '>='])} {rng.randint(3, 7)}"
        return test, test, 0
    (a, their_a, ahead), (b, their_b, other) = formula(rng, depth - 1), formula(rng, rng.randrange(depth))
    if kind == "not":
        return f"NOT ({a})", f"not ({their_a})", ahead
    if kind in ("and", "or"):
        return f"({a}) {kind} ({b})", f"({their_a}) {kind} ({their_b})", max(ahead, other)
    is_past = kind in ("once", "historically", "since")
    rows = rng.choice([1, 2, 3, 5, 12, 30] + [None] * is_past)
    interval, name = ("", kind) if rows is None else (f", '{10 * rows} ms'", f"{FUNCTIONS[kind]}[0,{rows}]")
    own = 0 if is_past else rows
    if kind in ("since", "until"):
        return f"{kind}({b}, {a}{interval})", f"({their_b}) {name} ({their_a})", max(ahead, other) + own
    return f"{kind}({a}{interval})", f"{name} ({their_a})", ahead + own


def transfer_function(rng, order):
    """Its poles can be complex, repeated or 0, and it can have a direct term."""
    poles = []
    while len(poles) < order:
        pole, room = complex(-rng.uniform(1, 40), rng.uniform(0, 60)), order - len(poles)
        poles += rng.choice([[pole.real], [pole.real] * 2, [pole, pole.conjugate()]]) if room > 1 else [pole.real]
    if rng.random() < 0.3 and poles[0].imag == 0:
        poles[0] = 0
    zeros = [rng.uniform(-50, 50) for _ in range(rng.randint(0, order))]
    return [np.atleast_1d(np.poly(roots)).real.tolist() for roots in (zeros, poles)]


class Case:
    def __init__(self, seed):
        rng, noise = random.Random(seed), np.random.default_rng(seed)
        self.formulas = [formula(rng, 1 + number % 3) for number in range(FORMULAS)]
        self.systems = [transfer_function(rng, order) for order in range(1, 9)]
        self.gains = [[round(rng.uniform(0.01, high), 3) for high in (5, 9, 0.5, 0.1)] for _ in range(3)]
        wave = lambda: 5 + 3 * np.sin(np.cumsum(noise.uniform(0, 0.4, ROWS))) + noise.uniform(-1.5, 1.5, ROWS)
        self.x, self.y = wave(), wave()
        # python-control starts from rest, and `pid` from its first tuple.
        self.x[0] = self.y[0] = 0
        self.millis = np.cumsum(np.r_[0, noise.integers(1, 20, ROWS - 1)])

    def make(self):
        columns = "columns = { x = 'f64', y = 'f64', odd = 'bool' }\n"
        file = "kind = 'csv'\npath = 'rig.csv'\nrate = '100 Hz'\n"
        plan = f"[source.rig]\n{file}class = 'continuous'\n{columns}[source.held]\n{file}class = 'step'\n{columns}"
        plan += f"[source.uneven]\n{file}class = 'step'\ntime = {{ column = 'ms', unit = 'ms' }}\n{columns}"
        sink = "[sink.{0}_file]\nfrom = '{0}'\nkind = 'csv'\npath = '{0}.csv'\n".format

        def select(name, source, entries):
            lines = "".join(f'select.c{number} = "{entry}"\n' for number, entry in enumerate(entries))
            return f"[stream.{name}]\nfrom = '{source}'\n{lines}{sink(name)}"

        plan += select("truths", "rig", [ours for ours, _, _ in self.formulas])
        for number, (ours, _, _) in enumerate(self.formulas):
            # A violation shows its margin, and each trigger violates one of these.
            for name, then in ((f"meets{number}", ours), (f"fails{number}", f"NOT ({ours})")):
                plan += f"[require.{name}]\nfrom = 'rig'\nwhenever = 'odd'\nthen = \"{then}\"\n{sink(name)}"
        systems = [f"lti(x, {numerator}, {denominator})" for numerator, denominator in self.systems]
        controllers = [f"pid(x, y, {GAINS.format(*gains)})" for gains in self.gains]
        plan += select("lti_even", "rig", systems) + select("lti_uneven", "uneven", systems)
        plan += select("pid_signal", "rig", controllers) + select("pid_steps", "held", controllers)
        for number, (gains, (numerator, denominator), delay) in enumerate(LOOPS):
            plan += f"""
[source.loop{number}]
{file}class = 'continuous'
columns.y = 'f64'
{sink(f"loop{number}")}
[stream.control{number}]
from = 'loop{number}'
select.u = 'pid(if(time > {(STEP_ROW - 0.5) * PERIOD}, 1, 0), y, {GAINS.format(*gains)})'
[sink.drive{number}]
from = 'control{number}'
kind = 'discard'
qos.max_delay = '{delay} ms'
[plant.loop{number}]
from = 'drive{number}'
columns.y = 'lti(u, {numerator}, {denominator})'
"""
        rows = zip(self.millis, self.x.tolist(), self.y.tolist(), ["false", "true"] * ROWS)
        with open("random.toml", "w") as text, open("rig.csv", "w") as log:
            text.write(plan)
            log.write("ms,x,y,odd\n" + "".join("{},{!r},{!r},{}\n".format(*row) for row in rows))

    def check_formulas(self):
        truths, count = read("truths"), 0
        for number, (ours, theirs, ahead) in enumerate(self.formulas):
            monitor = rtamt.StlDiscreteTimeSpecification()
            for name in "xy":
                monitor.declare_var(name, "float")
            monitor.spec = theirs
            monitor.parse()
            trace = {"time": list(range(ROWS)), "x": self.x.tolist(), "y": self.y.tolist()}
            # rtamt takes the end of a log for the end of time, where QStream has NULL.
            wanted = np.array(monitor.evaluate(trace))[: ROWS - ahead, 1]
            margins = np.full(ROWS, np.nan)
            for name, sign in (("meets", 1), ("fails", -1)):
                for row in read(f"{name}{number}"):
                    margins[round(row[0] / PERIOD)] = sign * row[-1]
            agree(f"the truth of {ours}", truths[: len(wanted), 1 + number], wanted > 0, 0)
            agree(f"the margin of {ours}", margins[1 : len(wanted) : 2], wanted[1::2], 0)
            count += len(wanted) // 2
        return count

    def check_systems(self):
        even, uneven = read("lti_even"), read("lti_uneven")
        held = self.x[np.searchsorted(self.millis, np.arange(self.millis[-1] + 1), side="right") - 1]
        for number, coefficients in enumerate(self.systems):
            system = control.ss(control.tf(*coefficients))
            agree(f"lti{coefficients}", even[:, 1 + number], response(system.sample(PERIOD), self.x))
            wanted = response(system.sample(1e-3), held)[self.millis]
            agree(f"lti{coefficients} at uneven times", uneven[:, 1 + number], wanted)

    def check_controllers(self):
        for name, method in (("pid_signal", "bilinear"), ("pid_steps", "euler")):
            for number, gains in enumerate(self.gains):
                of_error, of_measurement = controller(gains, method)
                wanted = response(of_error, self.x - self.y) - response(of_measurement, self.y)
                agree(f"{name} with {gains}", read(name)[:, 1 + number], wanted)


def read(name):
    with open(f"{name}.csv") as file:
        cell = lambda text: float({"true": 1, "false": 0, "": "nan"}.get(text, text))
        return np.array([[cell(text) for text in line.split(",")] for line in file.read().splitlines()[1:]])


def agree(what, ours, theirs, tolerance=1e-8):
    """The tolerance is a share of the largest value."""
    theirs = np.asarray(theirs, float)
    assert len(ours) == len(theirs) > ROWS / 4, f"{what} has {len(ours)} rows for {len(theirs)}"
    np.testing.assert_allclose(ours, theirs, 0, tolerance * np.abs(theirs).max(), False, what)


def response(system, values):
    return control.forced_response(system, inputs=values).outputs


def controller(gains, method):
    """What acts on the error, and what on the measurement."""
    kp, ki, kd, tf = gains
    of_error = control.tf([kp, ki], [1, 0]).sample(PERIOD, method)
    return control.ss(of_error), control.ss(control.tf([kd, 0], [tf, 1]).sample(PERIOD, "backward_diff"))


def delayed(plant, delay):
    """The sampled plant, which each value reaches so much later: whole periods, and a part of one."""
    periods, part = divmod(delay, PERIOD)
    early, late = plant.sample(part), plant.sample(PERIOD - part)
    late_by = lambda count: control.ss(control.tf([1], [1] + [0] * int(count), PERIOD))
    driven = lambda weights: control.ss(late.A @ early.A, weights, plant.C, 0, PERIOD)
    return driven(late.B) * late_by(periods) + driven(late.A @ early.B) * late_by(periods + 1)


def check_loops(sinks):
    for number, (gains, plant, _) in enumerate(LOOPS):
        sink, ours = sinks[f"drive{number}"], read(f"loop{number}")[:ROWS, 1]
        of_error, of_measurement = controller(gains, "bilinear")
        # The dead time also has the wait for the next sample, which a sampled loop has by itself.
        plant = delayed(control.ss(control.tf(*plant)), sink["dead_time_s"] - PERIOD)
        closed = control.feedback(plant, of_error + of_measurement) * of_error
        agree(f"the loop with {gains}", ours, response(closed, 1.0 * (np.arange(ROWS) >= STEP_ROW)))


if __name__ == "__main__":
    verb, case = sys.argv[1], Case(int(sys.argv[2]))
    if verb == "make":
        case.make()
    else:
        margins = case.check_formulas()
        case.check_systems()
        case.check_controllers()
        with open("check.json") as report:
            check_loops(json.load(report)["sinks"])
        print(f"{FORMULAS} formulas agree on {margins} margins, and so do lti, pid and {len(LOOPS)} loops")
