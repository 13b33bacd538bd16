//! What stands for a source on a link, in an executable that only replays for Python. No plan names it.

use super::prelude::*;

/// The feature of the runtime with which tables can stand in for any source and sink.
pub const FEATURE: &str = "tables";

#[derive(Debug)]
pub struct Unlinked;

impl Connector for Unlinked {
    fn timing(&self, _: &Node) -> IoTiming {
        IoTiming::NO_CALLS
    }

    fn needs(&self) -> Needs {
        Needs::io_thread(FEATURE, Vec::new())
    }

    fn emit(&self, wiring: &mut Wiring) -> TokenStream {
        let about = format!("A table or a file stands in for `{}`.", wiring.node().name);
        let settings = wiring.settings(&about, quote!(tables::Source), quote!(tables::Source));
        let arguments = wiring.arguments();
        quote!(#settings.open(#arguments)?)
    }
}
