//! The texts that `qsc` compiles. Each is refused with a message, or gives a verdict and a crate.

use qsc::Text;

const SOURCES: &str = include_str!("../../../tests/fixtures/surroundings.toml");

/// `qsc` gives its passes a large stack, for the deepest expression that a plan may have.
fn compile(plan: Text) {
    let worker = std::thread::Builder::new().stack_size(256 << 20).spawn(|| qsc::fuzzing::plan(plan));
    worker.unwrap().join().unwrap();
}

pub fn plan(bytes: &[u8]) {
    let Ok(text) = str::from_utf8(bytes) else { return };
    compile(Text::new("plan.toml", text));
}

pub fn sql(bytes: &[u8]) {
    let Ok(query) = str::from_utf8(bytes) else { return };
    let sink = "[sink.out]\nfrom = 'answer'\nkind = 'discard'\n";
    // A bound that the query has no use for is an error.
    let bounds = [(" BY ", "max_groups = 8\n"), ("JOIN", "max_per_key = 4\n")];
    let bounds =
        String::from_iter(bounds.iter().filter(|(word, _)| query.contains(word)).map(|bound| bound.1));
    compile(Text::new(
        "plan.toml",
        &format!("{SOURCES}\n[stream.answer]\n{bounds}sql = '''\n{query}\n'''\n{sink}"),
    ));
}

/// A source reads its first message.
pub fn dbc(bytes: &[u8]) {
    let dbc = String::from_utf8_lossy(bytes);
    let name = dbc.split("BO_ ").nth(1).and_then(|rest| rest.split([' ', ':']).nth(1)).unwrap_or_default();
    let plan = format!(
        "source.bus = {{ kind = 'can', path = 'bus.log', dbc = 'bus.dbc', message = '{name}', rate = '10 Hz' }}\n\
         sink.out = {{ from = 'bus', kind = 'discard' }}"
    );
    compile(Text::new("plan.toml", &plan).with_file("bus.dbc", &dbc));
}
