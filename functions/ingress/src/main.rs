fn main() -> std::process::ExitCode {
    hookhold::function::ingress()
}
