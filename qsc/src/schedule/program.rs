//! What the program around a library adds to response times: its interrupts, which preempt every task.

use crate::ir::{Circuit, Envelopes, InLibrary, Plan, Query};
use crate::units::Span;

/// The instructions of a handler that pushes one tuple, with the exception's entry and return. Each byte adds one.
const PUSH: f64 = 150.0;

/// The period and the cost of each. Unless a microcontroller's plan lists them, each tuple of a port takes one.
pub fn interrupts(plan: &Plan, query: &Query, circuit: &Circuit, envelopes: &Envelopes) -> Vec<(Span, Span)> {
    if let Some(declared) = &plan.target.interrupts {
        return declared.value.iter().map(|each| (each.rate.least_period(), each.time)).collect();
    }
    let Some(chip) = plan.target.chip() else { return Vec::new() };
    let ports = circuit.steps.iter().enumerate().filter(|(_, step)| {
        !step.is_sink()
            && step.connector(query).and_then(|connector| connector.in_library()) == Some(InLibrary::Port)
    });
    let pushes = ports.flat_map(|(id, step)| {
        let bytes: u64 = circuit.rows[step.row].schema.0.iter().map(|column| column.ty.layout().0).sum();
        let (time, tuples) = (chip.time_of(PUSH + bytes as f64), envelopes[id]);
        // A burst comes once in a response.
        let burst =
            (tuples.burst > 1.0).then(|| (Span::UNBOUNDED, time * (tuples.burst - 1.0).ceil() as i64));
        [Some((Span((1e9 / tuples.rate).max(1.0) as i64), time)), burst]
    });
    pushes.flatten().collect()
}

#[cfg(test)]
mod tests {
    use crate::units::Span;
    use crate::{Options, Text, compile};

    #[test]
    fn each_interrupt_of_the_program_within_a_turn_lengthens_it() {
        let response = |keys: &str| {
            let plan = format!(
                "source.a = {{ kind = 'port', rate = '10 kHz', class = 'event', columns.x = 'i16', cost.per_tuple = '10 us' }}
                 sink.out = {{ from = 'a', kind = 'discard', cost.per_tuple = '1 ns' }}
                 schedule.microperiods = 100
                 [target]\nplatform = 'cortex-m4f'\nclock = '100 MHz'\nmemory = '1 MiB'\n{keys}"
            );
            compile(Text::new("plan.toml", &plan), None, Options::default()).unwrap().analysis.schedule.tasks
                [0]
            .response
        };
        // The turn takes about 1.27 ms.
        let alone = response("interrupts = []");
        assert_eq!(response("interrupts = [{ rate = '1 kHz', time = '50 us' }]") - alone, Span::micros(100));
        assert_eq!((response("") - alone).0 / 3040, 14);
    }
}
