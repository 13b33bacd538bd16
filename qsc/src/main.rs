//! The `qsc` command.

fn main() -> std::process::ExitCode {
    qsc::main()
}
