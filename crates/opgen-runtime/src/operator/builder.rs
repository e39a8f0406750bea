use std::{any::TypeId, process::ExitCode, sync::Arc};

use futures::future::BoxFuture;
use kube::{Client, Config, CustomResourceExt};
use opgen_common::description::Port;
use schemars::JsonSchema;

use super::command_line;
use crate::{
    manager::{self, Options, RunningOperator},
    model::{
        error::{Error, Result},
        kind::{Kind, KubeObject},
        rule::Rule,
    },
    registry::{Crd, Registry, controller::Controller, own_flags::OwnFlags, task::Task},
    system::tls,
    webhook::Webhook,
};

/// Everything that one operator serves. `opgen gen` derives the manifests from it.
///
/// ```
/// # use std::sync::Arc;
/// use k8s_openapi::api::core::v1::Namespace;
/// use opgen_runtime::{Controller, Operator, Result};
///
/// async fn reconcile(namespace: Arc<Namespace>) -> Result<()> {
///     Ok(())
/// }
///
/// pub fn operator() -> Operator {
///     Operator::new("tenant-operator")
///         .version(env!("CARGO_PKG_VERSION"))
///         .controller(Controller::typed(reconcile))
/// }
/// ```
///
/// `opgen gen` runs the code that builds this, with no cluster. That code must register the same
/// things wherever it runs, and should connect to nothing: that is for [`Task::start_up`].
#[must_use]
pub struct Operator(pub(crate) Registry);

impl Operator {
    /// `name` is the field manager of every write and the `app.kubernetes.io/managed-by` label of
    /// every child, so keep it for as long as those objects live.
    pub fn new(name: &'static str) -> Self {
        Self(Registry::new(name))
    }

    /// Sets what `--version` prints.
    pub fn version(mut self, version: &'static str) -> Self {
        self.0.version = version;
        self
    }

    /// Records where this was built. In a shared target folder cargo can mistake two projects of
    /// one name for each other, and `opgen gen` uses this to notice.
    pub fn source_dir(mut self, folder: &'static str) -> Self {
        self.0.source_dir = Some(folder);
        self
    }

    /// Ships the CRD of `K`, and lets the runtime write its status.
    pub fn crd<K: KubeObject + CustomResourceExt + JsonSchema>(mut self) -> Self {
        self.0.crds.push(Crd {
            kind: Kind::of::<K>(),
            type_name: std::any::type_name::<K>(),
            build: K::crd,
            schema: K::json_schema,
        });
        self
    }

    /// Runs a controller. A kind can have only one.
    pub fn controller<K>(mut self, controller: Controller<K>) -> Self {
        self.0.controllers.push(controller.spec);
        self
    }

    /// Serves a webhook, unless `ENABLE_WEBHOOKS` is `false`.
    pub fn webhook(mut self, webhook: Webhook) -> Self {
        self.0.webhooks.push(webhook);
        self
    }

    /// Shares `value` with every function that takes [`State<T>`](crate::State).
    pub fn state<T: Send + Sync + 'static>(mut self, value: T) -> Self {
        self.0.states.insert(TypeId::of::<T>(), Arc::new(value));
        self
    }

    /// Adds the flags of `Args` to the command line, and shares their values as `State<Args>`. Each
    /// becomes a chart value under `flags`, with its comment as documentation.
    ///
    /// ```
    /// # use std::sync::Arc;
    /// use k8s_openapi::api::core::v1::Namespace;
    /// use opgen_runtime::{Controller, Operator, Result, State};
    ///
    /// #[derive(clap::Args)]
    /// struct Args {
    ///     /// How many connections to keep to each server
    ///     #[arg(long, default_value_t = 4)]
    ///     pool_size: u16,
    /// }
    ///
    /// async fn reconcile(namespace: Arc<Namespace>, args: State<Args>) -> Result<()> {
    ///     tracing::info!("up to {} connections", args.pool_size);
    ///     Ok(())
    /// }
    ///
    /// let operator = Operator::new("shop").flags::<Args>().controller(Controller::typed(reconcile));
    /// ```
    ///
    /// # Guarantees
    ///
    /// `opgen gen` needs none of them, and fails if one has no long name, or the name of a manager flag.
    pub fn flags<Args: clap::Args + Send + Sync + 'static>(mut self) -> Self {
        self.0.flags.push(OwnFlags::of::<Args>());
        self
    }

    /// Runs a start-up function, a task or a readiness check.
    pub fn task(mut self, task: Task) -> Self {
        self.0.tasks.push(task);
        self
    }

    /// Says that a [task](Task::on_every_replica) listens on this TCP port. The pod, the Service `…-ports`
    /// and the NetworkPolicy then have it.
    pub fn port(mut self, name: &'static str, number: u16) -> Self {
        self.0.ports.push(Port {
            name: name.to_owned(),
            number,
        });
        self
    }

    /// [`Task::on_leader`] for a function that takes only the client.
    ///
    /// ```
    /// use k8s_openapi::api::core::v1::Node;
    /// use opgen_runtime::{Operator, Result, Rule};
    ///
    /// async fn count_nodes(client: kube::Client) -> Result<()> {
    ///     let nodes = kube::Api::<Node>::all(client).list(&Default::default()).await?;
    ///     tracing::info!("leading {} nodes", nodes.items.len());
    ///     Ok(())
    /// }
    ///
    /// # fn compiles() {
    /// let operator = Operator::new("census")
    ///     .leader_task(count_nodes)
    ///     .rule(Rule::new("", "nodes", &["list"]).cluster_wide());
    /// # }
    /// ```
    ///
    /// It can be dropped at any `.await`. Without `--leader-elect`, every replica runs it.
    pub fn leader_task<Work>(self, task: impl Fn(Client) -> Work + Send + Sync + 'static) -> Self
    where
        Work: Future<Output = Result<()>> + Send + 'static,
    {
        self.task(Task::on_leader::<(Client,), _>(task))
    }

    /// Adds a permission for a task or a webhook that takes the [`Client`].
    pub fn rule(mut self, rule: Rule) -> Self {
        self.0.rules.push(rule);
        self
    }

    /// Makes the operator the whole program: reads the command line, and runs until SIGTERM or Ctrl-C.
    /// [`start`](Self::start) makes it one part of yours.
    ///
    /// ```no_run
    /// #[tokio::main]
    /// async fn main() -> std::process::ExitCode {
    ///     opgen_runtime::Operator::new("greeter").run().await
    /// }
    /// ```
    ///
    /// # Guarantees
    ///
    /// - Nothing is reconciled until the cluster serves every declared kind and grants every declared
    ///   permission, and each cache is filled or known not to answer. Until then `/readyz` says what is missing.
    /// - With `--leader-elect`, the reconcilers and leader tasks of a replica that has not renewed
    ///   its Lease for 10 s send no further write. Another replica takes over after 15 s.
    /// - A new leader reads no kind until it has listed it again. A kind that does not answer stops
    ///   only the reconciles that read it.
    /// - On SIGTERM, running reconciles get 25 s to finish, and webhooks are served until their Service has
    ///   stopped sending requests.
    ///
    /// It installs a panic hook, and a `tracing` subscriber and rustls provider unless there are some.
    /// For `--help`, `--version` or a wrong flag it ends the process.
    pub fn run(self) -> impl Future<Output = ExitCode> {
        command_line::main(self.0)
    }

    /// Starts the operator as one part of your program, on the cluster of `config`. It runs on tasks of the
    /// current tokio runtime until `stop` completes.
    ///
    /// ```no_run
    /// use opgen_runtime::{Operator, Options, Result};
    ///
    /// async fn serve(operator: Operator) -> Result<()> {
    ///     let config = kube::Config::infer().await?;
    ///     let options = Options::default().leader_elect(true);
    ///     let stop = async { tokio::signal::ctrl_c().await.unwrap_or_default() };
    ///
    ///     let mut running = operator.start(config, options, stop).await?;
    ///     let endpoints = running.endpoints(); // Give these to your own server.
    ///     running.stopped().await;
    ///     Ok(())
    /// }
    /// ```
    ///
    /// It returns once its ports are open, without waiting for the cluster; [`Endpoints`](crate::Endpoints)
    /// tells when it is ready. It fails for a mistake in the registrations or the options, or a port that is
    /// taken. A struct of [`flags`](Self::flags) gets its defaults, unless you give a value of it to
    /// [`state`](Self::state).
    ///
    /// # Guarantees
    ///
    /// - Those of [`run`](Self::run) hold, with `stop` in place of SIGTERM.
    /// - It reads no arguments, installs no signal handler, panic hook or `tracing` subscriber, and never ends
    ///   the process. It installs a rustls provider if the process has none.
    /// - Several can run in one process. Each has its own caches, readiness and built-in metrics.
    ///
    /// The runtime's own log lines are redacted under any subscriber. Your lines, and the message that Rust
    /// prints for a panic, are left to your subscriber and your panic hook.
    pub fn start(
        self,
        config: Config,
        options: Options,
        stop: impl Future<Output = ()> + Send + 'static,
    ) -> impl Future<Output = Result<RunningOperator>> + Send {
        self.start_boxed(config, options, Box::pin(stop))
    }

    /// Nothing here is generic, so that the author's crate does not compile it again on every edit.
    fn start_boxed(
        self,
        config: Config,
        options: Options,
        stop: BoxFuture<'static, ()>,
    ) -> BoxFuture<'static, Result<RunningOperator>> {
        Box::pin(async move {
            let mut operator = self.0;
            if let Some(flags) = operator.give_flags_their_defaults().first() {
                return Err(Error::terminal(format!(
                    "{} has a required flag, and Operator::start reads no command line; give a value of it to Operator::state",
                    flags.type_name
                )));
            }
            tls::install_provider();
            manager::start(operator.completed()?, config, options.checked()?, stop).await
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_required_flag_needs_a_state_as_start_reads_no_command_line() {
        #[derive(clap::Args)]
        struct Args {
            #[arg(long)]
            region: String,
        }
        let config = Config::new("http://cluster.invalid".parse().unwrap());
        let operator = Operator::new("shop").flags::<Args>();
        let started = operator.start(config, Options::default(), async {}).await;
        let message = started.err().unwrap().to_string();
        assert!(message.contains("Args has a required flag"), "{message}");
    }
}
