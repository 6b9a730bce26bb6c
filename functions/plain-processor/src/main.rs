//! The release ships this as `hookhold-processor.zip`. The processor beside it would run its example
//! handlers in the stack of everyone who has a source named `stripe`.

fn main() -> std::process::ExitCode {
    hookhold::function::processor(hookhold::App::new())
}
