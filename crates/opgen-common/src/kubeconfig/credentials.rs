//! Replaces those errors of kube that quote a credential.

use std::{error::Error, path::Path};

use http::{Request, Response};
use kube::{
    Client, Config,
    client::{AuthError, Body, ClientBuilder, DynBody, RustlsTlsError},
    config::KubeconfigError,
};
use tower::{BoxError, ServiceExt, layer::layer_fn, util::BoxService};

use crate::causes::with_causes;

type Stack = BoxService<Request<Body>, Response<Box<DynBody>>, BoxError>;

/// As `Client::try_from`, but neither its errors nor those of the client's requests quote a credential.
pub fn connect(config: Config) -> kube::Result<Client> {
    Ok(client_builder(config)?.build())
}

pub fn client_builder(config: Config) -> kube::Result<ClientBuilder<Stack>> {
    let builder = ClientBuilder::try_from(config).map_err(|error| match harmless(&error) {
        Some(message) => kube::Error::Service(message.into()),
        None => error,
    })?;
    // A plugin runs again, in the middle of a request, when its token has expired.
    let hide = |error: BoxError| harmless(&*error).map_or(error, BoxError::from);
    Ok(builder.with_layer(&layer_fn(|stack: Stack| stack.map_err(hide).boxed())))
}

/// The parser's message shows the lines around the mistake, and even without them it may name a value.
pub(super) fn of_unreadable(file: &Path, error: &KubeconfigError) -> String {
    let KubeconfigError::Parse(error) = error else {
        return with_causes(error);
    };
    let line = error.location().map(|at| format!(" at line {}", at.line()));
    let file = file.display();
    let line = line.unwrap_or_default();
    format!("the kubeconfig {file} does not parse{line}")
}

/// What to say instead of `error`, if that may quote a credential.
fn harmless(error: &(dyn Error + 'static)) -> Option<String> {
    let mut causes = std::iter::successors(Some(error), |cause| (*cause).source());
    causes.find_map(|cause| {
        if let Some(RustlsTlsError::InvalidIdentityPem(_)) = cause.downcast_ref() {
            return Some("the client certificate or its key is not valid PEM".to_owned());
        }
        let fault = match cause.downcast_ref()? {
            AuthError::AuthExecRun { cmd, out } => format!("{cmd} ended with {}", out.status),
            AuthError::AuthExecParse(_) => "printed no valid ExecCredential".to_owned(),
            AuthError::AuthExec(_) => "gave no token".to_owned(),
            _ => return None,
        };
        Some(format!(
            "the kubeconfig's credential plugin {fault}; run it yourself to see its output"
        ))
    })
}
