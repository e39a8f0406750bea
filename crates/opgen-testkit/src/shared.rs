//! The cluster and the operator that tests with the same options share.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow, ensure};
use opgen_control_plane::{
    Admission, Await, Curable, Fixtures, Install, OperatorCluster, Process, check_argument,
};
use parking_lot::Mutex;

const TURN_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Options {
    pub operator: PathBuf,
    pub webhooks: bool,
    pub kubelet: bool,
    pub arguments: Vec<OsString>,
    pub variables: BTreeMap<OsString, OsString>,
}

pub(crate) struct Shared {
    pub operator: Process,
    pub cluster: OperatorCluster,
}

type Started = Result<Arc<Shared>, String>;

impl Shared {
    /// What is in a static is tidied up by its watchdogs when the tests end.
    pub async fn get(options: &Options) -> Result<Arc<Self>> {
        let is_existing = std::env::var("USE_EXISTING_CLUSTER").is_ok_and(|value| value == "true");
        options.check(is_existing)?;
        let started = if is_existing {
            Self::in_turn(options).await
        } else {
            Self::side_by_side(options)
        };
        started.map_err(|error| anyhow!(error))
    }

    /// Two operators would fight over the same objects, so each has a control plane.
    fn side_by_side(options: &Options) -> Started {
        static ALL: Mutex<BTreeMap<Options, Arc<OnceLock<Started>>>> = Mutex::new(BTreeMap::new());
        let slot = ALL.lock().entry(options.clone()).or_default().clone();
        slot.get_or_init(|| Self::start(options, false)).clone()
    }

    /// There is one cluster, so an operator is replaced once no test is using it.
    async fn in_turn(options: &Options) -> Started {
        static CURRENT: Mutex<Option<(Options, Started)>> = Mutex::new(None);
        let take_turn = || {
            let mut current = CURRENT.lock();
            match &*current {
                Some((running, started)) if running == options => return Some(started.clone()),
                Some((_, Ok(shared))) if Arc::strong_count(shared) > 1 => return None,
                _ => *current = None,
            }
            let started = Self::start(options, true);
            *current = Some((options.clone(), started.clone()));
            Some(started)
        };
        let asked = Instant::now();
        while asked.elapsed() < TURN_TIMEOUT {
            if let Some(started) = take_turn() {
                return started;
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        let cause = format!(
            "a TestEnv with other options has had the existing cluster for {TURN_TIMEOUT:?}"
        );
        Err(Curable::new(
            cause,
            "drop one TestEnv before the same test starts another",
        )
        .to_string())
    }

    /// On a thread of its own, as it blocks on a runtime and the test's thread has one already.
    fn start(options: &Options, is_existing: bool) -> Started {
        let start = || Self::start_blocking(options, is_existing);
        match std::thread::scope(|scope| scope.spawn(start).join()) {
            Ok(started) => started.map(Arc::new).map_err(|error| format!("{error:#}")),
            Err(panic) => std::panic::resume_unwind(panic),
        }
    }

    fn start_blocking(options: &Options, is_existing: bool) -> Result<Self> {
        let root = Path::new("");
        let install = Install::read(root, options.webhooks)?;
        let fixtures = Fixtures::read(root)?;
        let name = options.operator.file_name().unwrap_or_default();
        let account = format!("{}-test", name.to_string_lossy());
        let mut cluster = if is_existing {
            OperatorCluster::existing(&account, None)?
        } else {
            OperatorCluster::throwaway(&account, &install, &fixtures, Admission::Strict)?
        };
        if options.kubelet {
            cluster.simulate_kubelet()?;
        }
        cluster.install(&install, &fixtures)?;

        let mut command = Command::new(&options.operator);
        command.env_remove("WATCH_NAMESPACE");
        if options.webhooks || install.has_conversion() {
            command.env_remove("ENABLE_WEBHOOKS")
        } else {
            command.env("ENABLE_WEBHOOKS", "false")
        };
        command.args(&options.arguments).envs(&options.variables);
        let operator = cluster.start_operator(command, options.awaited(&install))?;
        cluster.require_fixtures()?;
        for fixture in cluster.take_existing_fixtures() {
            eprintln!("note: {fixture} exists, and is left as it is");
        }
        Ok(Self { operator, cluster })
    }
}

impl Options {
    fn check(&self, is_existing: bool) -> Result<()> {
        for argument in &self.arguments {
            check_argument(&argument.to_string_lossy()).map_err(|why| anyhow!(why))?;
        }
        for name in ["KUBECONFIG", "ENABLE_WEBHOOKS"] {
            ensure!(
                !self.variables.contains_key(&OsString::from(name)),
                "a local run sets {name} itself, so leave it out"
            );
        }
        ensure!(
            !(self.webhooks && is_existing),
            Curable::new(
                "an existing cluster cannot reach webhooks on this machine",
                "run this test without USE_EXISTING_CLUSTER"
            )
        );
        Ok(())
    }

    /// No more than is needed, as a test may itself provide what the operator is waiting for.
    fn awaited(&self, install: &Install) -> Await {
        if self.webhooks {
            Await::Ready
        } else if install.has_conversion() || self.arguments.len() + self.variables.len() > 0 {
            Await::Live
        } else {
            Await::Spawned
        }
    }
}
