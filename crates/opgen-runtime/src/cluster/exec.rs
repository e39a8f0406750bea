//! Runs a command in a container, over a websocket.

use k8s_openapi::api::core::v1::Pod;
use kube::api::AttachParams;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    time::timeout,
};

use super::api::{Api, READ_TIMEOUT, no_answer};
use crate::{object::Key, timers::scaled};

/// For each of stdout and stderr.
const LONGEST_OUTPUT: u64 = 8 << 20;

pub(crate) struct Command<'a> {
    pub container: &'a str,
    pub arguments: &'a [&'a str],
    pub stdin: &'a [u8],
}

/// How a command in a container ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ExecOutput {
    /// Zero for success.
    pub exit_code: i32,
    /// All that it wrote to its standard output.
    pub stdout: Vec<u8>,
    /// All that it wrote to its standard error.
    pub stderr: Vec<u8>,
}

impl Api {
    pub async fn exec(&self, pod: &Key, command: Command<'_>) -> kube::Result<ExecOutput> {
        let pods = kube::Api::<Pod>::namespaced(self.client.clone(), &pod.namespace);
        let params = AttachParams::default().container(command.container);
        let params = params.stdin(!command.stdin.is_empty());
        let (arguments, limit) = (command.arguments.to_vec(), scaled(READ_TIMEOUT));
        let connected = timeout(limit, pods.exec(&pod.name, arguments, &params)).await;
        let mut process = connected.map_err(|_| no_answer(limit))??;

        let (stdin, status) = (process.stdin(), process.take_status());
        let feeding = async {
            // A command may end without reading it all, and its exit code then tells.
            if let Some(mut stdin) = stdin
                && stdin.write_all(command.stdin).await.is_ok()
            {
                let _ = stdin.shutdown().await;
            }
            std::future::pending().await
        };
        let reading = async { tokio::try_join!(read(process.stdout()), read(process.stderr())) };
        let (stdout, stderr) = tokio::select! {
            output = reading => output?,
            never = feeding => never,
        };
        let status = futures::future::OptionFuture::from(status).await.flatten();
        let status =
            status.ok_or_else(|| failure("the connection ended before the command did"))?;
        let mut causes = status
            .details
            .iter()
            .flat_map(|it| it.causes.iter().flatten());
        let exit_code = match causes.find(|it| it.reason.as_deref() == Some("ExitCode")) {
            Some(cause) => cause.message.as_deref().and_then(|it| it.parse().ok()),
            None => (status.status.as_deref() == Some("Success")).then_some(0),
        };
        Ok(ExecOutput {
            exit_code: exit_code.ok_or_else(|| failure(&status.message.unwrap_or_default()))?,
            stdout,
            stderr,
        })
    }
}

async fn read(stream: Option<impl AsyncRead + Unpin>) -> kube::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(stream) = stream {
        let read = stream
            .take(LONGEST_OUTPUT + 1)
            .read_to_end(&mut bytes)
            .await;
        if read.map_err(kube::Error::ReadEvents)? as u64 > LONGEST_OUTPUT {
            return Err(failure(
                "it wrote more than 8 MiB; send its output to a file",
            ));
        }
    }
    Ok(bytes)
}

fn failure(message: &str) -> kube::Error {
    kube::Error::Service(message.into())
}
