fn main() -> std::process::ExitCode {
    terraform_controller::terraform_controller()
}
