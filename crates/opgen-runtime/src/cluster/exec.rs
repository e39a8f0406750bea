//! Runs a command in a container, over a websocket.

use http::{HeaderValue, Request, header::SEC_WEBSOCKET_PROTOCOL};
use k8s_openapi::api::core::v1::Pod;
use kube::{Client, api::AttachParams, client::Body};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    time::timeout,
};
use tower::service_fn;

use super::api::{Api, READ_TIMEOUT, no_answer};
use crate::{model::object::Key, system::debug_switches::scaled};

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
        let has_input = !command.stdin.is_empty();
        let client = if has_input {
            offering_only_version_5(self.client.clone())
        } else {
            self.client.clone()
        };
        let pods = kube::Api::<Pod>::namespaced(client, &pod.namespace);
        let params = AttachParams::default().container(command.container);
        let params = params.stdin(has_input);
        let arguments = command.arguments.to_vec();
        let limit = scaled(READ_TIMEOUT);
        let connected = timeout(limit, pods.exec(&pod.name, arguments, &params)).await;
        let mut process = match connected.map_err(|_| no_answer(limit))? {
            Err(error) if has_input && is_refused_handshake(&error) => {
                return Err(failure(
                    "it was not started, as a command with input needs Kubernetes 1.30, whose protocol can end the input",
                ));
            }
            connected => connected?,
        };

        let stdin = process.stdin();
        let status = process.take_status();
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
            .flat_map(|details| details.causes.iter().flatten());
        let exit_code = match causes.find(|cause| cause.reason.as_deref() == Some("ExitCode")) {
            Some(cause) => cause.message.as_deref().and_then(|code| code.parse().ok()),
            None => (status.status.as_deref() == Some("Success")).then_some(0),
        };
        Ok(ExecOutput {
            exit_code: exit_code.ok_or_else(|| failure(&status.message.unwrap_or_default()))?,
            stdout,
            stderr,
        })
    }
}

/// Version 4 of the protocol can end the input only by closing the connection, which loses the exit code of a
/// command that has run. A server that knows no later one now refuses the handshake, before the command starts.
fn offering_only_version_5(client: Client) -> Client {
    let namespace = client.default_namespace().to_owned();
    let service = service_fn(move |mut request: Request<Body>| {
        let version = HeaderValue::from_static("v5.channel.k8s.io");
        request
            .headers_mut()
            .insert(SEC_WEBSOCKET_PROTOCOL, version);
        let client = client.clone();
        async move { client.send(request).await }
    });
    Client::new(service, namespace)
}

/// A 403 for a missing permission, unlike this one, says why.
fn is_refused_handshake(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if status.code == 403 && status.message.is_empty())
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

#[cfg(test)]
mod tests;
