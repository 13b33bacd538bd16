//! The `qsc` command, for the tests to run.

fn main() -> std::process::ExitCode {
    qsc::main()
}
