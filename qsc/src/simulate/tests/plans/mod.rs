//! Random plans, as text.

mod keyed;
mod temporal;

use fastrand::Rng;

use crate::plan::Class;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// One source, operators with one input each, and one sink.
    Chain,
    Dag,
    /// One source, a window of turns, and one sink.
    Turns,
    /// A DAG in which about half the operators are temporal, and more sources are steps.
    Temporal,
}

/// A source or stream. It has a column `x`, and perhaps others.
#[derive(Clone)]
struct Stream {
    name: String,
    class: Class,
    has_events: bool,
    hertz: f64,
    is_read: bool,
}

struct Draft<'a> {
    rng: &'a mut Rng,
    text: String,
    streams: Vec<Stream>,
    is_average: bool,
    /// Whether its sources are on a board, whose time no other can be joined with.
    is_on_board: bool,
    is_on_network: bool,
    microperiods: Option<u64>,
    /// The load that an operator with a declared cost has at most.
    load: f64,
}

const RATES: [u32; 10] = [50, 100, 147, 200, 250, 441, 500, 1000, 1000, 2000];

fn nanos(seconds: f64) -> String {
    format!("\"{} ns\"", (seconds * 1e9).ceil() as u64)
}

impl Draft<'_> {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    fn line(&mut self, line: impl AsRef<str>) {
        self.text += line.as_ref();
        self.text.push('\n');
    }

    /// A cost in one of its three forms, for `hertz` tuples a second in runs of `run` tuples.
    fn cost(&mut self, hertz: f64, run: u32) {
        let each = self.load * self.rng.f64() / hertz;
        match (self.rng.u32(..4), self.microperiods) {
            (0, _) => {}
            (1, _) | (_, None) => self.line(format!("cost.per_tuple = {}", nanos(each))),
            (_, Some(runs)) => {
                let time = each * runs as f64 * f64::from(run);
                self.line(format!("cost.time = {}", nanos(time)));
                for (key, most) in [("faster", 0.9), ("slower", 1.0), ("backlog", 8.0)] {
                    let jitter = time * most * self.rng.f64();
                    self.line(format!("cost.{key} = {}", nanos(jitter)));
                }
            }
        }
    }

    /// Declares statistics, in half of the plans for the average rate. Returns the mean of a run.
    fn volume(&mut self, outputs: &[f64]) -> Option<f64> {
        (self.is_average && self.rng.bool()).then(|| {
            let output = self.pick(outputs);
            let [deficit, surplus] = [(); 2].map(|()| self.pick(&[0.0, 0.5, 1.0, 3.0, 7.3, 40.0]));
            self.line(format!("cost.output = {output}\ncost.deficit = {deficit}\ncost.surplus = {surplus}"));
            output
        })
    }

    fn open(&mut self, section: &str) -> String {
        let name = format!("s{}", self.streams.len());
        self.line(format!("\n[{section}.{name}]"));
        name
    }

    fn add(&mut self, name: String, class: Class, has_events: bool, hertz: f64) {
        let has_events = has_events || class == Class::Event;
        self.streams.push(Stream { name, class, has_events, hertz, is_read: false });
    }

    /// Puts the column `x` on a board.
    fn channel(&mut self, device: &str, number: usize, keys: &str) {
        self.line(format!("kind = 'comedi'\nboard = 'comedi-test'\ndevice = '{device}'"));
        self.line(format!("columns.x = {{ channel = {number}, range = '±5 V', {keys} }}"));
    }

    fn source(&mut self, favours_steps: bool) {
        let (name, hertz) = (self.open("source"), self.pick(&RATES));
        let classes = [(Class::Continuous, "continuous"), (Class::Step, "step"), (Class::Event, "event")];
        let (class, word) = if favours_steps && self.rng.bool() { classes[1] } else { self.pick(&classes) };
        self.line(format!("rate = \"{hertz} Hz\"\nclass = \"{word}\""));
        if self.is_on_board {
            // Events cannot be decimated from a faster scan.
            let how = if class == Class::Event || self.one_in(4) { "polled" } else { "scan" };
            self.channel(how, self.streams.len(), "type = 'f64'");
            self.line(format!("acquisition = '{how}'"));
            return self.add(name, class, false, hertz.into());
        }
        if self.rng.bool() && !self.is_on_network {
            self.line("kind = \"simulate\"\ncolumns.x = { type = \"f64\", signal = \"t\" }");
        } else {
            // A socket has Unix time, so all sources that may be joined with it are sockets.
            if self.is_on_network {
                let delay = nanos((0.1 + 10.0 * self.rng.f64()) / f64::from(hertz));
                self.line(format!("kind = 'udp'\naddress = '[::1]:9'\nformat = 'csv'\nlink_delay = {delay}"));
            } else {
                self.line("kind = \"csv\"\npath = \"in.csv\"");
            }
            self.line("columns.x.type = \"f64\"");
            if self.one_in(5) {
                self.line("columns.x.scale = 2");
            }
            self.line("time = { column = \"t\", unit = \"s\" }");
            if self.rng.bool() {
                let burst = self.pick(&[0, 1, 3, 30, 200, 600]);
                self.line(format!("burst = {burst}"));
            }
            for key in ["disorder", "max_gap"] {
                if (key == "disorder" || class == Class::Continuous) && self.one_in(5) {
                    let wait = 10.0 * self.rng.f64() / f64::from(hertz);
                    self.line(format!("{key} = {}", nanos(wait)));
                }
            }
        }
        if self.one_in(3) {
            self.line("punctuation.template.x = 'point'");
        }
        if self.one_in(6) {
            let timeout = self.pick(&[1.001, 1.3, 4.0]) / f64::from(hertz);
            self.line(format!("timeout = {}", nanos(timeout)));
        }
        // Under the average rate, a source that begins late has a deficit.
        if !self.is_average && self.one_in(6) {
            let offset = 3.0 * self.rng.f64() / f64::from(hertz);
            self.line(format!("offset = {}", nanos(offset)));
        }
        if class != Class::Continuous && self.one_in(4) {
            self.volume(&[1.0]);
        }
        self.cost(hertz.into(), 1);
        self.add(name, class, false, hertz.into());
    }

    fn read(&mut self, index: usize) -> Stream {
        self.streams[index].is_read = true;
        self.streams[index].clone()
    }

    fn operator(&mut self, from: usize) {
        let (input, name) = (self.read(from), self.open("stream"));
        let Stream { mut class, mut has_events, mut hertz, .. } = input;
        self.line(format!("from = \"{}\"", input.name));
        let mut run = 1;
        match self.rng.u32(..6) {
            0 => {
                self.line("where = \"x > 0\"");
                let share = self.volume(&[0.1, 0.37, 0.5, 0.9]);
                hertz *= share.unwrap_or(1.0);
                if share.is_some() || self.one_in(4) {
                    self.line("class = \"event\"");
                    class = Class::Event;
                }
            }
            1 => {
                run = self.rng.u32(2..12);
                let keep = self.rng.u32(1..run);
                self.line(format!("sample = {{ keep = {keep}, of = {run}, seed = 1 }}"));
                (class, hertz) = (Class::Event, hertz * f64::from(keep) / f64::from(run));
            }
            2 => {
                let every = (self.pick(&[0.5, 2.0, 3.3, 5.0, 10.0]) / hertz * 1e4).ceil() / 1e4;
                let window = every * self.pick(&[0.5, 1.0, 1.0, 2.5, 4.0]);
                let [window_text, every_text] = [window, every].map(|span| (span * 1e6).round());
                self.line(format!("window = \"{window_text} us\"\nevery = \"{every_text} us\""));
                let function = self.pick(&["max", "max", "median"]);
                self.line(format!("aggregate.x = '{function}(x)'"));
                let share = if self.one_in(3) { self.volume(&[0.1, 0.25]) } else { None };
                (class, has_events, hertz) = (Class::Step, false, share.map_or(1.0 / every, |of| of * hertz));
            }
            3 | 4 if !has_events => {
                hertz = (hertz * self.pick(&[0.05, 0.25, 0.4, 0.5, 0.73, 1.0, 1.5, 3.0])).ceil();
                self.line(format!("resample = \"{hertz} Hz\""));
                if class == Class::Continuous && self.one_in(5) {
                    let taps = self.pick(&[24, 41, 200]);
                    self.line(format!("taps = {taps}"));
                }
            }
            5 if self.rng.bool() => return self.rules(name, input.hertz),
            5 if self.one_in(3) => return self.rainflow(name, input.hertz),
            _ => self.line("select = { x = \"2 * x\" }\nkeep = true"),
        }
        self.cost(input.hertz.max(hertz), run);
        self.add(name, class, has_events, hertz);
    }

    /// An alarm, a capture, cycles or a spectrum.
    fn watcher(&mut self, from: usize, shape: Shape) {
        let (input, mut name) = (self.read(from), self.open("stream"));
        let Stream { mut class, mut has_events, mut hertz, .. } = input;
        self.line(format!("from = \"{}\"", input.name));
        let [short, long] =
            [self.pick(&[0.0, 0.5, 3.0]), self.pick(&[0.7, 2.0, 30.0])].map(|periods| nanos(periods / hertz));
        let kind = self.rng.u32(..4);
        match kind {
            0 if class == Class::Continuous
                && !has_events
                && !self.is_on_board
                && hertz.fract() == 0.0
                && hertz >= 4.0 =>
            {
                let (every, has_bins) = (self.pick(&[0.25, 1.0, 1.5]), self.rng.bool());
                let entry = if has_bins { "amplitude(x)" } else { "band_power(x, 0, 1)" };
                self.line(format!("spectrum.x = '{entry}'\nwindow = '1 s'\nevery = '{every} s'"));
                let rows = if has_bins { (hertz / 2.0).floor() + 1.0 } else { 1.0 };
                (class, hertz) = (if has_bins { Class::Event } else { Class::Step }, rows / every);
            }
            0 | 1 => {
                self.line(format!("capture = {{ when = 'x > 0', before = {long}, after = {short} }}"));
                if shape == Shape::Dag && self.rng.bool() {
                    let index = self.rng.usize(..self.streams.len());
                    let trigger = self.read(index);
                    self.line(format!("trigger = '{}'", trigger.name));
                } else if let Some(share) = self.volume(&[0.1, 0.5]) {
                    self.line("class = 'event'");
                    (class, hertz) = (Class::Event, hertz * share);
                }
            }
            _ => {
                self.line(match kind {
                    2 => format!("alarm = {{ set = 'x > prev(x)', set_after = {short} }}"),
                    _ => {
                        format!("aggregate.active = 'count(*)'\nwindow = {{ while = 'x > 0', max = {long} }}")
                    }
                });
                let share = self.volume(&[0.1, 0.37]).unwrap_or(if kind == 2 { 1.0 } else { 0.5 });
                (class, has_events, hertz) = (Class::Step, false, hertz * share);
            }
        }
        self.cost(input.hertz.max(hertz), 1);
        if kind >= 2 {
            self.line(format!("\n[stream.{name}_named]\nfrom = '{name}'\nselect.x = 'active::f64'"));
            name += "_named";
        }
        self.add(name, class, has_events, hertz);
    }

    /// An aggregate or a spectrum over turns of the only source.
    fn turns(&mut self) {
        let (input, name) = (self.read(0), self.open("stream"));
        let (turns, shortest) = (self.pick(&[1, 2]), self.pick(&[2.0, 7.5, 20.0]) / input.hertz);
        let [min, max] = [shortest, 4.0 * shortest].map(nanos);
        self.line(format!("from = '{}'", input.name));
        self.line(format!("window = {{ turns = {turns}, pulse = 'x > 0', min = {min}, max = {max} }}"));
        let has_bins = input.class == Class::Continuous;
        self.line(if has_bins { "spectrum.x = 'amplitude(x)'\nup_to = 2" } else { "aggregate.x = 'rms(x)'" });
        let (rows, class) = if has_bins { (2 * turns + 1, Class::Event) } else { (1, Class::Step) };
        self.cost(input.hertz, 1);
        self.add(name, class, false, f64::from(rows) / shortest);
    }

    /// A join, and a `select` that gives its columns their usual names.
    fn join(&mut self) {
        let mut order: Vec<usize> = (0..self.streams.len()).collect();
        self.rng.shuffle(&mut order);
        order.truncate(self.pick(&[2, 2, 2, 3]));
        let inputs: Vec<Stream> = order.into_iter().map(|index| self.read(index)).collect();
        let (name, is_outer) = (self.open("stream"), self.one_in(3));
        let names: Vec<&str> = inputs.iter().map(|input| input.name.as_str()).collect();
        self.line(format!("join = {names:?}\nmode = \"{}\"", if is_outer { "outer" } else { "inner" }));
        if self.rng.bool() {
            let align = self.pick(&["hold", "linear", "resample"]);
            self.line(format!("align = \"{align}\""));
        }
        if self.one_in(6) {
            self.line(format!("on = \"{}.x > 0\"", names[0]));
        }
        let has_events = inputs.iter().any(|input| input.has_events);
        let fastest = inputs.iter().map(|input| input.hertz).fold(0.0, f64::max);
        let signal = inputs.iter().map(|input| input.class).find(|&class| class != Class::Event);
        let class = signal.filter(|_| is_outer || !has_events).unwrap_or(Class::Event);
        let outputs = if is_outer { [1.0, 1.5] } else { [0.5, 1.0] };
        let share = if class == Class::Event { self.volume(&outputs) } else { None };
        self.cost(inputs.iter().map(|input| input.hertz).sum(), 1);
        self.line(format!("\n[stream.{name}_named]\nfrom = \"{name}\""));
        self.line(format!("select = {{ x = \"{}.x\", y = \"{}.x\" }}", names[0], names[1]));
        self.add(format!("{name}_named"), class, has_events, fastest * share.unwrap_or(1.0));
    }

    fn sink(&mut self, from: usize) {
        let input = self.read(from);
        self.line(format!("\n[sink.out{from}]\nfrom = \"{}\"", input.name));
        if self.is_average || !self.one_in(8) {
            self.line("kind = 'discard'");
        } else {
            // It shares a mutex with other outputs, and with the sources that are polled.
            let device = if from < 8 { "polled".into() } else { format!("output{}", from / 8) };
            self.channel(&device, from % 8, "safe = 0");
        }
        if self.microperiods.is_none() && self.rng.bool() {
            let delay = self.pick(&[5, 20, 50, 200, 1000]);
            self.line(format!("qos.max_delay = \"{delay} ms\""));
        }
        self.cost(input.hertz, 1);
    }

    /// The rest of a stream of rules, and one that drops its column, so that another can follow.
    fn rules(&mut self, name: String, hertz: f64) {
        let most = self.pick(&[1, 2, 9]);
        self.line(format!("rules = 'list.toml'\nmax_hits = {most}"));
        let hits = self.volume(&[0.1, 1.0, 2.5]).unwrap_or(1.0);
        self.cost(hertz, 1);
        self.line(format!("\n[stream.{name}_named]\nfrom = '{name}'\nselect = ['x']"));
        self.add(format!("{name}_named"), Class::Event, true, hertz * hits);
    }

    /// The same for a `rainflow`.
    fn rainflow(&mut self, name: String, hertz: f64) {
        let most = self.pick(&[2, 9, 60]);
        self.line(format!("rainflow = {{ of = 'moving_median(x, 3)', max_open = {most} }}"));
        let share = self.volume(&[0.1, 0.5]).unwrap_or(1.0);
        self.cost(hertz, 1);
        self.line(format!("\n[stream.{name}_named]\nfrom = '{name}'\nselect.x = 'range'"));
        self.add(format!("{name}_named"), Class::Event, true, hertz * share);
    }
}

/// A valid plan, which may or may not be admitted.
pub fn random(rng: &mut Rng, shape: Shape) -> String {
    let (is_temporal, shape) = if shape == Shape::Temporal { (true, Shape::Dag) } else { (false, shape) };
    let (is_average, operators) = (rng.bool(), rng.usize(1..7));
    let microperiods = rng.bool().then(|| [1, 2, 3, 7, 10, 32][rng.usize(..6)]);
    let load = [0.1, 0.8, 1.5][rng.usize(..3)] / (operators + 2) as f64;
    let place = rng.u32(..6);
    let (is_on_board, is_on_network) = (place == 0, place == 1);
    let (text, streams) = Default::default();
    let mut draft = Draft { rng, text, streams, is_average, is_on_board, is_on_network, microperiods, load };
    let run_time = draft.pick(&["min-delay", "max-throughput"]);
    let (data_rate, fuse) = (if is_average { "average" } else { "max" }, draft.rng.bool());
    draft.line(format!("[schedule]\nrun_time = \"{run_time}\"\ndata_rate = \"{data_rate}\"\nfuse = {fuse}"));
    microperiods.into_iter().for_each(|runs| draft.line(format!("microperiods = {runs}")));
    let (cpus, latency) = (draft.rng.u32(1..=2), draft.pick(&[0, 20, 200, 200, 700]));
    draft.line(format!("\n[target]\ncpus = {cpus}\nwakeup_latency = \"{latency} us\""));
    let sources = if shape != Shape::Dag { 1 } else { draft.rng.u32(1..=3) };
    (0..sources).for_each(|_| draft.source(is_temporal));
    for _ in 0..operators {
        let count = draft.streams.len();
        match shape {
            Shape::Turns if count == 1 => draft.turns(),
            Shape::Turns => {}
            _ if is_temporal && draft.rng.bool() => draft.temporal(count - 1),
            Shape::Dag if count > 1 && draft.one_in(3) => draft.join(),
            Shape::Dag if draft.one_in(8) => draft.merge(),
            Shape::Dag if draft.one_in(5) => draft.keyed(count - 1),
            _ if draft.one_in(5) => draft.watcher(count - 1, shape),
            Shape::Dag if draft.rng.bool() => {
                let from = draft.rng.usize(..count);
                draft.operator(from);
            }
            _ => draft.operator(count - 1),
        }
    }
    for from in 0..draft.streams.len() {
        if !draft.streams[from].is_read || (shape == Shape::Dag && draft.one_in(8)) {
            draft.sink(from);
        }
    }
    draft.text
}
