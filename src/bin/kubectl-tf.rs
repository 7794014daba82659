fn main() -> std::process::ExitCode {
    terraform_controller::kubectl_tf()
}
