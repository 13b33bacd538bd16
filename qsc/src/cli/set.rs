//! The verb `set`.

use clap::Args;

use super::{Stop, print};
use crate::diagnostic::printable;
use crate::edge::control;

#[derive(Args)]
pub struct Request {
    /// A process ID, or a plan's name
    #[arg(value_name = "PID|NAME")]
    executable: String,
    /// All change at one timestamp, or none does [default: print the parameters]
    #[arg(value_name = "PARAMETER=VALUE", value_parser = assignment)]
    assignments: Vec<String>,
}

fn assignment(text: &str) -> Result<String, &'static str> {
    text.contains('=').then(|| text.into()).ok_or("write it without spaces around the =, such as limit=130")
}

pub fn run(Request { executable, assignments }: &Request) -> Result<(), Stop> {
    let plain = |text: String| text.lines().map(|line| printable(line) + "\n").collect::<String>();
    let reply = control::set(executable, assignments).map_err(|why| plain(why).trim_end().to_owned())?;
    print(&plain(reply))
}
