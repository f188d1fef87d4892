#[global_allocator]
static ALLOCATOR: sortal::memory::ExitWhenFull = sortal::memory::ExitWhenFull;

fn main() -> std::process::ExitCode {
    sortal_cli::run(std::env::args_os()).into()
}
