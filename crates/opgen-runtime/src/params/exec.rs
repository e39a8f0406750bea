use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;

use super::{
    needs::{Needs, Use},
    param::{KindParam, Param, TaskParam},
};
use crate::{
    cluster::exec::{Command, ExecOutput},
    model::{
        error::{Error, Result},
        param_type::ParamType,
    },
    reconcile::{caller::Caller, handle_scope::HandleScope, session::Session},
};

/// Runs commands in the containers of pods. It needs the `exec` feature of `opgen-runtime`.
///
/// Grants `create` and `get` on `pods/exec`.
///
/// ```
/// # use std::sync::Arc;
/// # #[derive(kube::CustomResource, Clone, Debug, serde::Deserialize, serde::Serialize)]
/// # #[kube(group = "example.com", version = "v1", kind = "App", namespaced, schema = "disabled")]
/// # pub struct AppSpec {  }
/// use opgen_runtime::{Exec, Result};
///
/// async fn reconcile(app: Arc<App>, exec: Exec) -> Result<()> {
///     let role = exec.run("redis-0", "redis", &["redis-cli", "role"]).await?;
///     tracing::info!("redis-0 is a {}", role.lines().next().unwrap_or_default());
///     Ok(())
/// }
/// # fn is_a_reconciler() { let _ = opgen_runtime::Controller::typed(reconcile); }
/// ```
///
/// # Guarantees
///
/// A replica that has lost the Lease starts no command. No shell reads the arguments. One that writes
/// more than 8 MiB to a stream fails, so that it cannot use up the operator's memory.
///
/// # Limits of Kubernetes
///
/// - A command cannot be pinned to a uid, so it runs in whichever pod has the name.
/// - The arguments are in the API server's audit log. Pass secrets as `stdin`.
/// - A command cannot be cancelled, and its exit code is not kept. If the connection breaks or the reconcile times
///   out, it may go on, and the next reconcile runs it again. Use [`Owns::run_once`](crate::Owns::run_once) for
///   what must not.
pub struct Exec(HandleScope);

impl Exec {
    /// Returns the standard output of `command`, and fails unless it exits with 0.
    ///
    /// Its standard error may hold secrets that only the pod knows, so that is logged at the level `debug` and is
    /// not in the error. [`output`](Self::output) returns it.
    pub async fn run(&self, pod: &str, container: &str, command: &[&str]) -> Result<String> {
        let output = self.output(pod, container, command, b"").await?;
        if output.exit_code == 0 {
            return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
        }
        let failure = format!(
            "{} in Pod {} exited with {}",
            command.first().unwrap_or(&""),
            self.0.key(pod)?,
            output.exit_code,
        );
        let stderr = String::from_utf8_lossy(&output.stderr);
        tracing::debug!("{failure}: {}", self.0.caller.redact(stderr.trim_end()));
        Err(Error::retry(format!(
            "{failure}; with --log-level=debug the operator logs its standard error"
        )))
    }

    /// Gives `command` its standard input, and returns how it ended, whatever its exit code.
    ///
    /// Input needs Kubernetes 1.30. On an older server it fails, and the command does not start.
    pub async fn output(
        &self,
        pod: &str,
        container: &str,
        command: &[&str],
        stdin: &[u8],
    ) -> Result<ExecOutput> {
        let scope = &self.0;
        let key = self.0.key(pod)?;
        scope.caller.note_name(&key);
        let command = Command {
            container,
            arguments: command,
            stdin,
        };
        let output = scope.cluster.exec(&key, command).await;
        output.map_err(|error| scope.failed("run a command in", &key, error))
    }

    /// The same handle for names in another namespace.
    #[must_use]
    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self(self.0.in_namespace(namespace))
    }
}

impl KindParam for Exec {
    fn param_type() -> ParamType {
        ParamType::new::<Self, Pod>()
    }
}

impl Param for Exec {
    fn declare(needs: &mut Needs) {
        // A websocket is a GET, and from Kubernetes 1.35 on it needs `create` as well.
        needs.add(Use::new(Self::param_type()).verbs("/exec", &["create", "get"]));
    }

    fn extract(session: &Arc<Session>) -> Result<Self> {
        Self::for_caller(&session.into())
    }
}

impl TaskParam for Exec {
    fn for_caller(caller: &Caller) -> Result<Self> {
        Ok(Self(HandleScope::new(caller.clone(), Self::param_type())))
    }
}
