//! From a probe of a driver's model to a command that the model has to grant, and to keep to.

use qsc_comedi::model::Model;
use qsc_comedi::model::drivers::*;
use qsc_comedi::{Driver, pack, probe};

use super::Scan;
use crate::analysis::Analysis;
use crate::units::Span;
use crate::{Options, Text, compile};

struct Bench {
    rules: Rules,
    model: Model,
    board: String,
}

impl Bench {
    fn new(rules: Rules) -> Self {
        let model = Model::new();
        model.state().rules = Some(rules);
        Self { rules, board: probe::describe(&model).unwrap(), model }
    }

    fn compile(&self, hertz: u32, channels: &[u32], reference: &str) -> Analysis {
        let column = |channel| {
            format!(
                "columns.x{channel} = {{ type = 'f32', channel = {channel}, range = '±10 V', reference = '{reference}' }}\n"
            )
        };
        let plan = format!(
            "sink.out = {{ from = 'a', kind = 'discard' }}\n[source.a]\nkind = 'comedi'\ndevice = '/dev/comedi0'\n\
             board = 'own.toml'\nclass = 'continuous'\nrate = '{hertz} Hz'\n{}",
            channels.iter().map(column).collect::<String>()
        );
        let text = Text::new("plan.toml", &plan).with_file("own.toml", &self.board);
        compile(text, None, Options { replay_only: true, ..Options::default() }).unwrap().analysis
    }

    /// The scan's period and its skew, or what the compiler refuses.
    fn scan(&self, hertz: u32, channels: &[u32], reference: &str) -> Result<(Span, Span), String> {
        let query = self.compile(hertz, channels, reference).query;
        if let Some((_, refusal)) = query.refusals.first() {
            return Err(refusal.diagnostic.message.clone());
        }
        let node = &query.nodes[0];
        let Some(Scan { stream: Some(stream), channels, .. }) =
            node.connector().and_then(|connector| connector.get())
        else {
            panic!("{}", self.board)
        };
        let list: Vec<u32> =
            channels.iter().map(|entry| pack(entry.number, entry.range.0, entry.reference)).collect();
        let case = format!("{} at {hertz} Hz: {:?}", self.rules.driver, stream.command);
        assert_eq!(self.model.test(&mut stream.command.clone(), &list).unwrap(), 0, "{case}");
        let period = node.rate.period();
        assert_eq!((self.rules.period)(&stream.command, list.len() as u32), period.0 as f64, "{case}");
        Ok((period, stream.skew))
    }
}

fn first(count: u32) -> Vec<u32> {
    (0..count).collect()
}

#[test]
fn every_scan_that_is_not_refused_is_granted_and_runs_at_its_rate() {
    let mut rng = fastrand::Rng::with_seed(16);
    for (rules, rates) in [
        (USBDUX, 2..1000),
        (USBDUXSIGMA, 2..1000),
        (USBDUXFAST, 61_000..200_000),
        (NI_6143, 2..250_000),
        (CB_PCIDAS, 2..12_000),
        (PCI_1710, 2..30_000),
    ] {
        let bench = Bench::new(rules);
        for _ in 0..60 {
            let (hertz, count) = (rng.u32(rates.clone()), rng.u32(1..=rules.channels));
            let is_taken = match rules.driver {
                "usbduxfast" => matches!(count, 1..=3 | 16),
                "adv_pci1710" => count <= 2,
                _ => true,
            };
            let scan = bench.scan(hertz, &first(count), "ground");
            assert_eq!(
                scan.is_ok(),
                is_taken,
                "{count} channels of {} at {hertz} Hz: {scan:?}",
                rules.driver
            );
        }
    }
}

#[test]
fn each_board_has_its_own_periods_and_skew() {
    for (rules, hertz, count, period, skew) in [
        (USBDUX, 400, 1, 2_500_000, 0),
        // 2.5 ms is two and a half frames of eight channels.
        (USBDUX, 400, 8, 3_000_000, 875_000),
        (USBDUXFAST, 1_000_000, 3, 900, 600),
        (NI_6143, 250_000, 8, 4000, 0),
        (CB_PCIDAS, 1000, 4, 1_000_000, 15_000),
        // 101 ticks are nearest, and that is a prime.
        (CB_PCIDAS, 99_000, 1, 10_200, 0),
    ] {
        let found = Bench::new(rules).scan(hertz, &first(count), "ground");
        assert_eq!(found, Ok((Span(period), Span(skew))), "{} at {hertz} Hz", rules.driver);
    }
}

#[test]
fn what_a_driver_would_refuse_is_refused_by_the_compiler() {
    let paired = Bench::new(PCI_1710);
    assert!(paired.scan(1000, &[4, 6], "differential").is_ok());
    for (bench, hertz, channels, reference, words) in [
        (&paired, 1000, &[4, 5][..], "differential", "channel 5 is differential"),
        (&paired, 1000, &[4, 6], "ground", "from channel 4 to 6"),
        (&Bench::new(USBDUXFAST), 100_000, &[1, 2], "ground", "begins at channel 1"),
        (&Bench::new(USBDUXFAST), 3_000_000, &[0, 1], "ground", "1.667 MHz at most"),
        (&Bench::new(USBDUXFAST), 100_000, &[0, 1, 2, 3], "ground", "1, 2, 3, 16"),
        (&Bench::new(CB_PCIDAS), 60_000, &[0, 1, 2, 3], "ground", "50 kHz at most"),
    ] {
        let why = bench.scan(hertz, channels, reference).unwrap_err();
        assert!(why.contains(words), "{why}");
    }
}

#[test]
fn descriptions_without_bursts_get_them_from_the_name_of_their_driver() {
    for (rules, hertz, count) in [(USBDUX, 400, 8), (CB_PCIDAS, 1000, 4)] {
        let mut bench = Bench::new(rules);
        let wanted = bench.scan(hertz, &first(count), "ground");
        let older = |line: &str| match line.split(' ').next() {
            Some("timers") => "timers = 'scan'\n".into(),
            Some("conversion") => "conversion = '0 ns'\n".into(),
            Some("cascaded") => String::new(),
            _ => format!("{line}\n"),
        };
        bench.board = bench.board.lines().map(older).collect();
        assert!(wanted.is_ok() && bench.scan(hertz, &first(count), "ground") == wanted);
    }
}
