//! The operators with keys in random plans. Their key is `x`.

use super::{Class, Draft, Stream, nanos};

impl Draft<'_> {
    /// Without a window or `idle`, it is rejected unless a punctuation reaches it.
    pub(super) fn keyed(&mut self, from: usize) {
        let (input, name, groups) = (self.read(from), self.open("stream"), self.pick(&[1, 3, 40]));
        self.line(format!("from = '{}'\nby = 'x'\nmax_groups = {groups}", input.name));
        let every = (self.pick(&[0.5, 2.0, 7.3, 30.0]) / input.hertz * 1e4).ceil() / 1e4;
        let kind = self.rng.u32(..6);
        let window = every * self.pick(&[0.5, 1.0, 2.5]);
        self.line(match kind {
            0 | 1 => {
                let entry = if kind == 0 { "count(*)" } else { "median(x)" };
                format!("aggregate.n = '{entry}'\nwindow = {}\nevery = {}", nanos(window), nanos(every))
            }
            2 => "aggregate.n = 'count(*)'\nwindow = 'instant'".into(),
            3 => "aggregate.n = 'count(*)'".into(),
            4 => format!("alarm = {{ set = 'x > 0', set_after = {} }}", nanos(window)),
            _ => "select = { x = 'x', y = 'prev(x)' }".into(),
        });
        if kind > 2 && self.rng.bool() {
            self.line(format!("idle = {}", nanos(every)));
        }
        let share = self.volume(&[0.1, 0.5]).unwrap_or(1.0);
        self.cost(input.hertz, 1);
        self.add(name, Class::Event, true, input.hertz * share);
    }

    /// A `union` or a `match`, also of a stream with itself.
    pub(super) fn merge(&mut self) {
        let mut inputs: Vec<Stream> = Vec::new();
        for _ in 0..self.pick(&[2, 2, 3]) {
            let index = self.rng.usize(..self.streams.len());
            let (input, name) = (self.read(index), self.open("stream"));
            self.line(format!("from = '{}'\nselect = ['x']", input.name));
            self.add(name, input.class, input.has_events, input.hertz);
            inputs.push(self.read(self.streams.len() - 1));
        }
        let (name, hertz) = (self.open("stream"), inputs.iter().map(|input| input.hertz).sum::<f64>());
        let names: Vec<&str> = inputs.iter().map(|input| input.name.as_str()).collect();
        let within = self.pick(&[0.001, 3.0, 50.0]) / hertz;
        let (each, groups) = (self.pick(&[1, 1, 3]), self.pick(&[2, 30]));
        match self.rng.u32(..5) {
            0 | 1 => self.line(format!("union = {names:?}")),
            2 => self.line(format!("match = {names:?}\nkey = 'x'\nmax_per_key = {each}")),
            _ => self.line(format!(
                "match = {names:?}\nkey = 'x'\nmax_per_key = {each}\nwithin = {}",
                nanos(within)
            )),
        }
        self.line(format!("max_groups = {groups}"));
        self.cost(hertz, 1);
        self.add(name, Class::Event, true, hertz);
    }
}
