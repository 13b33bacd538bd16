//! The streams that persist, for `plan.rs` and for the wiring.

use proc_macro2::TokenStream;
use quote::quote;

use super::Emitter;
use crate::ir::{Site, StepId};
use crate::operators::persist::Lasting;
use crate::rust::{nonzero, number, slice, span, updated};
use crate::units::Span;

impl Emitter<'_> {
    /// The expression `operator` of the step `id`, with its stored state if it has one.
    pub(super) fn persisting(&self, id: StepId, operator: TokenStream) -> TokenStream {
        let index = self.persisted.binary_search(&id).ok().map(number);
        index.map_or(operator.clone(), |index| quote!(qsc_host::persist(run, #index, #operator)?))
    }

    pub(super) fn persist_plan(&self, site: Site) -> Option<TokenStream> {
        let (persisted, task) = (site.persisted()?, self.analysis.schedule.task(site.id));
        let (name, path, max_loss) =
            (&site.node().name, &persisted.settings.path.value, persisted.settings.max_loss);
        let ([key_form, key_meaning], values) = persisted.describe();
        let values = values.into_iter().map(|Lasting { name, form, meaning }| {
            quote!(qsc_host::Lasting { name: #name, form: #form, meaning: #meaning })
        });
        // The other half is for the disk.
        let spacing = (max_loss.0 / 2).saturating_sub((task.period() + task.response).0).max(0);
        Some(updated!(
            qsc_host::PersistPlan::new(#name, #path),
            max_loss = Some(span(max_loss)),
            spacing = nonzero(Span(spacing)),
            key = (!key_form.is_empty()).then(|| quote!((#key_form, #key_meaning))),
            values = slice(values),
            bytes = Some(number(persisted.bytes(&self.analysis.states[site.id]).0))
        ))
    }
}

#[cfg(test)]
mod tests {
    use crate::{Options, Text, compile};

    const PLAN: &str = "
        params = { limit = 5.0 }
        source.a = { kind = 'csv', path = 'a', rate = '100 Hz', class = 'event', columns = { id = 'i64', x = 'f64', y = 'f64' } }
        source.b = { kind = 'csv', path = 'b', rate = '64 Hz', class = 'continuous', columns = { x = 'f64', y = 'f64' } }
        stream.high = { from = 'a', where = 'x > limit' }
        stream.sums = { from = 'high', window = '1 s', aggregate = { x = 'sum(x)' } }
        stream.tone = { from = 'b', window = '1000 ms', spectrum = { x = \"band_power(x, '2 Hz', '9 Hz')\" } }
        stream.scaled = { from = 'sums', select = { x = '2 * lti(x, [1], [5, 1])' } }
        stream.both = { join = ['scaled', 'tone'] }
        stream.total = { from = 'both', persist = true, select = { e = 'integral(scaled_x + tone_x)' } }
        sink.out = { from = 'total', kind = 'discard' }";

    fn meanings(plan: &str) -> Vec<String> {
        let compilation = compile(Text::new("plan.toml", plan), None, Options::default());
        let analysis = compilation.unwrap_or_else(|invalid| panic!("{invalid}")).analysis;
        let (_, values) = analysis.sites().find_map(|site| site.persisted()).unwrap().describe();
        values.into_iter().map(|value| value.meaning).collect()
    }

    #[test]
    fn a_total_has_another_meaning_after_just_those_edits_that_change_what_it_adds_up() {
        let stored = meanings(PLAN).remove(0);
        for (old, new, is_same) in [
            ("limit = 5.0", "first = 1, limit = 6.0", true),
            ("100 Hz", "200 Hz", true),
            ("id = 'i64'", "z = 'f64', id = 'i64'", true),
            ("high", "renamed", true),
            ("x = 'sum(x)'", "top = 'max(y)', x = 'sum(x)'", true),
            ("spectrum = {", "spectrum = { other = \"band_power(y, '2 Hz', '9 Hz')\",", true),
            ("{ e =", "{ other = 'integral(tone_x)', renamed =", true),
            ("x > limit", "y > limit", false),
            ("x > limit", "x < limit", false),
            ("from = 'high'", "from = 'a'", false),
            ("sum(x)", "max(x)", false),
            ("sum(x)", "sum(y)", false),
            ("window = '1 s'", "window = '2 s'", false),
            ("window = '1 s'", "window = '1 s', by = 'id', max_groups = 2", false),
            ("band_power(x", "band_power(y", false),
            ("9 Hz", "8 Hz", false),
            ("2 * lti", "3 * lti", false),
            ("[1], [5, 1]", "[2], [5, 1]", false),
            ("'i64', x = 'f64'", "'i64', x = { type = 'f64', unit = 'kW' }", false),
            ("scaled_x + tone_x", "scaled_x - tone_x", false),
        ] {
            assert!(PLAN.contains(old), "{old}");
            assert_eq!(meanings(&PLAN.replace(old, new)).contains(&stored), is_same, "{new}");
        }
    }
}
