//! The `hookhold` command, with the handlers of functions/processor compiled in.

fn main() -> std::process::ExitCode {
    hookhold_cli::main(hookhold_processor::app())
}
