use std::process::ExitCode;

// The system's allocator would take a fifth of the operator's CPU time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

// An operator mostly waits, so two threads go a long way.
#[tokio::main(worker_threads = 2)]
async fn main() -> ExitCode {
    let operator = myapp_operator::operator();
    operator.run().await
}
