fn main() -> std::process::ExitCode {
    sortal_cli::run(std::env::args_os()).into()
}
