use std::process::ExitCode;

// An operator mostly waits, so two threads go a long way.
#[tokio::main(worker_threads = 2)]
async fn main() -> ExitCode {
    let operator = myapp_operator::operator();
    operator.run().await
}
