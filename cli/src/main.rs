//! The `rimeid` command.

fn main() -> std::process::ExitCode {
    rimeid_cli::main()
}
