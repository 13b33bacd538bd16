//! A sink: a line for each of its flags.

use super::lines::{Line, Lines, OUTPUT_KEYS};
use crate::connectors::output::{self, Guard, Outputs};
use crate::connectors::prelude::*;

pub const SYNTAX: SinkSyntax =
    SinkSyntax { keys: &[&["chip"], OUTPUT_KEYS, output::KEYS], queue: QUEUE, parse };

/// On a chip within the processor: a call, and setting a line.
const CALL: Span = Span::micros(10);
const SETTING: Span = Span::micros(1);

#[derive(Debug)]
pub struct GpioSink {
    chip: String,
    outputs: Outputs<Line>,
}

fn parse(_: &Name, table: &Table, _: &Companions) -> Result<Arc<dyn SinkConnector>> {
    let keys = ([&["line"], OUTPUT_KEYS].concat(), "{ lamp = { line = 27, safe = false } }");
    let outputs = Outputs::parse(table, (&keys.0, keys.1), |column, _| Line::parse(table, column, true))?;
    let Lines { chip, .. } =
        Lines::new(table, outputs.all.iter().map(|output| output.wired.clone()).collect(), true)?;
    Ok(Arc::new(GpioSink { chip, outputs }))
}

impl GpioSink {
    /// In the order of the plan.
    pub fn lines(&self) -> Lines {
        Lines {
            chip: self.chip.clone(),
            all: self.outputs.all.iter().map(|output| output.wired.clone()).collect(),
        }
    }

    /// In the order of the columns of `input`.
    fn guards(&self, input: &Node) -> Result<(Vec<Guard>, Vec<Line>)> {
        let guard = |(column, output): (usize, &output::Output<Line>)| {
            let Name { value: name, at } = &output.column;
            if input.schema.0[column].ty != Type::Bool {
                return Err(error!(at, "`{name}` is a number, but a line is high or low")
                    .fix("make the column a `bool`, by comparing it in a `select`"));
            }
            Ok((
                self.outputs.guard(input, (column, output), [0.0, 1.0], &mut Vec::new())?,
                output.wired.clone(),
            ))
        };
        self.outputs.in_order(input)?.into_iter().map(guard).collect()
    }
}

impl Connector for GpioSink {
    /// A turn may also write the safe values. A driver may hold a mutex of its chip meanwhile.
    fn timing(&self, _: &Node) -> IoTiming {
        let each = CALL + SETTING * self.outputs.all.len() as i64;
        let locking = Some(LockingCalls { device: self.chip.clone(), count: 1, each, sleeps: false });
        let cost = Linear { fixed: each.0 as f64, per_input: each.0 as f64, ..Linear::ZERO };
        IoTiming { cost, locking, ..IoTiming::NO_CALLS }
    }

    fn needs(&self) -> Needs {
        self.lines().needs()
    }

    fn emit(&self, wiring: &mut Wiring) -> TokenStream {
        let (guards, all) = self.guards(wiring.node()).expect("the sink has been checked");
        let (lines, guards) =
            (Lines { all, ..self.lines() }.emit(), self.outputs.emit(wiring, &guards, Span::ZERO));
        let (about, value) = (
            format!("What `{}` drives.", wiring.node().name),
            quote!(gpio::Sink { lines: #lines, guards: #guards }),
        );
        let (settings, arguments) = (wiring.settings(&about, quote!(gpio::Sink), value), wiring.arguments());
        quote!(#settings.open(#arguments)?)
    }
}

impl SinkConnector for GpioSink {
    fn check(&self, node: &mut Node, query: &mut Query) -> Result<()> {
        node.beat = self.outputs.beat(node, &self.guards(&query.nodes[node.inputs[0]])?.0);
        Ok(())
    }

    fn takes_blocks(&self) -> bool {
        false
    }
}
