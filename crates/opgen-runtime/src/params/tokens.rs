use std::sync::Arc;

use k8s_openapi::api::{
    authentication::v1::{TokenRequestSpec, TokenRequestStatus},
    core::v1::ServiceAccount,
};
use serde_json::json;

use super::{
    needs::{Needs, Use},
    param::{KindParam, Param, TaskParam},
    target::Target,
};
use crate::{
    model::{error::Result, param_type::ParamType},
    reconcile::{caller::Caller, handle_scope::HandleScope, session::Session, target::Pinned},
};

/// Asks for tokens of service accounts.
///
/// Grants `create` on `serviceaccounts/token`, and so all that those accounts may do. Narrow it with
/// [`Controller::limit`](crate::Controller::limit).
///
/// ```
/// # use std::sync::Arc;
/// # #[derive(kube::CustomResource, Clone, Debug, serde::Deserialize, serde::Serialize)]
/// # #[kube(group = "example.com", version = "v1", kind = "App", namespaced, schema = "disabled")]
/// # pub struct AppSpec { account_name: String }
/// use k8s_openapi::api::authentication::v1::TokenRequestSpec;
/// use opgen_runtime::{Result, Tokens};
///
/// async fn reconcile(app: Arc<App>, tokens: Tokens) -> Result<()> {
///     let request = TokenRequestSpec { expiration_seconds: Some(600), ..Default::default() };
///     let token = tokens.request_by_name(&app.spec.account_name, request).await?.token;
///     Ok(())
/// }
/// # fn is_a_reconciler() { let _ = opgen_runtime::Controller::typed(reconcile); }
/// ```
///
/// # Guarantees
///
/// The token is redacted as a Secret's values are.
///
/// # Limits of Kubernetes
///
/// Every call makes a new token, so applying one to a Secret writes that Secret in every reconcile.
pub struct Tokens(HandleScope);

impl Tokens {
    /// A token for `account`. From Kubernetes 1.34 on, a new account of the same name is refused.
    pub async fn request(
        &self,
        account: &impl Target<ServiceAccount>,
        spec: TokenRequestSpec,
    ) -> Result<TokenRequestStatus> {
        self.send(Pinned::new(&self.0, account.parts().0)?, spec)
            .await
    }

    /// A token for whichever account has that name.
    pub async fn request_by_name(
        &self,
        name: &str,
        spec: TokenRequestSpec,
    ) -> Result<TokenRequestStatus> {
        self.send(Pinned::by_name(self.0.key(name)?), spec).await
    }

    /// The same handle for names in another namespace.
    #[must_use]
    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self(self.0.in_namespace(namespace))
    }

    async fn send(&self, account: Pinned, spec: TokenRequestSpec) -> Result<TokenRequestStatus> {
        let scope = &self.0;
        let key = &account.key;
        scope.caller.note_name(key);
        let body = json!({"metadata": {"uid": account.uid}, "spec": spec});
        let answer = scope.cluster.request_token(scope.kind(), key, body).await;
        let mut answer = answer.map_err(|error| scope.failed("get a token for", key, error))?;
        let status = answer["status"].take();
        let token = status["token"].as_str().unwrap_or_default();
        scope.caller.redactor().learn_value(token.as_bytes());
        Ok(serde_json::from_value(status)?)
    }
}

impl KindParam for Tokens {
    fn param_type() -> ParamType {
        ParamType::new::<Self, ServiceAccount>()
    }
}

impl Param for Tokens {
    fn declare(needs: &mut Needs) {
        needs.add(Use::new(Self::param_type()).verbs("/token", &["create"]));
    }

    fn extract(session: &Arc<Session>) -> Result<Self> {
        Self::for_caller(&session.into())
    }
}

impl TaskParam for Tokens {
    fn for_caller(caller: &Caller) -> Result<Self> {
        Ok(Self(HandleScope::new(caller.clone(), Self::param_type())))
    }
}
