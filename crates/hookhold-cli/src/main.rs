fn main() -> std::process::ExitCode {
    hookhold_cli::main(hookhold::App::new())
}
