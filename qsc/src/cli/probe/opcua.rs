//! What an OPC UA server offers. `qsc` has no client for that, so it builds a small plan, whose executable has one.

use std::process::{Command, Stdio};

use clap::Args;

use super::Request;
use crate::cli::tell;
use crate::edge::{Failure, cargo, files};
use crate::plan::table::string;
use crate::{Options, Text, compile};

/// It makes the executable browse from the node that it names.
const VARIABLE: &str = "QSTREAM_OPCUA_PROBE";
const OBJECTS: &str = "i=85";
const USUAL: &str = "rate = \"1 Hz\"\nclass = \"step\"\n";

#[derive(Args)]
#[group(id = "opcua")]
pub struct Flags {
    /// The OPC UA node at which to begin [default: the folder Objects]
    #[arg(long, value_name = "ID")]
    node: Option<String>,
    /// What protects the connection [default: the strongest that the server has]
    #[arg(long, value_parser = ["encrypt", "sign", "none"])]
    security: Option<String>,
    /// The thumbprint of the server's certificate, without which no password is sent
    #[arg(long, value_name = "THUMBPRINT")]
    trust: Option<String>,
    /// A file that holds USER:PASSWORD
    #[arg(long, value_name = "FILE")]
    credentials: Option<String>,
    /// With --security none, let the password travel unprotected
    #[arg(long, requires = "credentials")]
    plain_password: bool,
    /// The folder of the client's certificate [default: ~/.local/state/qstream/pki]
    #[arg(long, value_name = "DIR")]
    pki: Option<String>,
}

pub fn probe(request: &Request) -> Option<Result<String, Failure>> {
    let is_server = |url: &&str| url.starts_with("opc.") || url.ends_with(":4840") && !url.contains('/');
    let url = request.target.to_str().filter(is_server)?;
    Some(describe(url, &request.opcua))
}

/// The lines of a plan that the command line gives.
fn head(url: &str, flags: &Flags) -> String {
    let texts = [
        ("security", &flags.security),
        ("trust", &flags.trust),
        ("pki", &flags.pki),
        ("credentials.file", &flags.credentials),
    ];
    let lines =
        texts.into_iter().filter_map(|(key, text)| Some(format!("{key} = {}\n", string(text.as_ref()?))));
    let lines: String = lines.chain(flags.plain_password.then(|| "plain_password = true\n".into())).collect();
    format!("[source.plc]\nkind = \"opcua\"\naddress = {}\n{USUAL}{lines}", string(url))
}

fn describe(url: &str, flags: &Flags) -> Result<String, Failure> {
    if url.contains('@') {
        return Err(
            "an address cannot hold credentials; put USER:PASSWORD in a file, and give that to --credentials"
                .into(),
        );
    }
    let (head, root) = (head(url, flags), flags.node.as_deref().unwrap_or(OBJECTS));
    // With the sink that most plans have, they share all of the runtime's build with this one.
    let sink = "[sink.out]\nfrom = \"plc\"\nkind = \"csv\"\npath = \"-\"";
    let plan = format!("{head}columns.x = {{ type = \"f64\", node = {} }}\n{sink}\n", string(root));
    let compilation = compile(Text::new("opcua-probe.toml", &plan), None, Options::default());
    let compilation = compilation
        .map_err(|invalid| invalid.to_string().trim_start_matches("error: ").trim_end().to_owned())?;
    let folder = cargo::scratch_folder()?;
    files::write_crate(folder.path(), &compilation.files().ok_or("the probe's own plan is rejected")?)?;
    tell("note: building an OPC UA client, which takes a minute or more the first time\n");
    let executable = cargo::build(folder.path(), None)?.executable;
    let output = Command::new(&executable).env(VARIABLE, root).stdin(Stdio::null()).output();
    let _ = std::fs::remove_file(&executable).map(|()| executable.parent().map(std::fs::remove_dir));
    let output = output.map_err(|error| format!("cannot run {}: {error}", executable.display()))?;
    let [keys, why] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    if !output.status.success() {
        let flag = why.contains(" = \"") || why.contains('`');
        let note = if flag { "\nnote: for a probe, such a key is a flag of the same name" } else { "" };
        return Err(format!("{url}: {}{note}", why.trim_end()));
    }
    Ok(format!(
        "# Each comment is the value now. Keep the columns that you need, and raise `rate` for what changes faster.\n{head}{keys}"
    ))
}
