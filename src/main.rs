fn main() -> std::process::ExitCode {
    dropsolve::run()
}
