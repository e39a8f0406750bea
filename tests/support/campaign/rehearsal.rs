//! Plays one schedule, in a namespace of its own.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use k8s_openapi::jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};
use tokio::{task::JoinSet, time::sleep};

use super::{
    admin::{Admin, POLL, set_level, unless_absent, wait_for},
    backup::lose_and_restore,
    cast::Cast,
    history::{AuditTail, History},
    judge::{Edit, Record, unsettled},
    schedule::{Schedule, Step},
};
use crate::{
    Account, Running,
    local::{
        faults::{Fault, FaultProxy, Traffic, Verb},
        unique_name,
    },
    seconds,
};

/// A silent watch, a Lease that runs out and a retry's delay, one after another.
const RECOVERY: Duration = Duration::from_secs(45 + 15 + 90);
/// For a machine that is busy with the other schedules. It is not shortened.
const LOAD: Duration = Duration::from_secs(30);
const QUIET: Duration = Duration::from_millis(1500);

pub(super) struct Rehearsal<'a> {
    account: &'a Account,
    cast: Cast,
    speed: u32,
    namespace: String,
    proxies: [FaultProxy; 2],
    replicas: Vec<Running>,
    /// Those that were stopped, and may still be draining.
    retired: Vec<Running>,
    edits: Vec<Edit>,
    failures_before_last_edit: usize,
    held_for: Duration,
    /// The resources whose lists a fault has been aimed at.
    unlistable: BTreeSet<&'static str>,
}

impl<'a> Rehearsal<'a> {
    pub(super) fn new(account: &'a Account, cast: Cast, speed: u32) -> Self {
        Self {
            proxies: [(); 2].map(|()| FaultProxy::start(&account.kubectl).unwrap()),
            namespace: unique_name("s").unwrap(),
            replicas: Vec::new(),
            retired: Vec::new(),
            edits: Vec::new(),
            failures_before_last_edit: 0,
            held_for: Duration::ZERO,
            unlistable: BTreeSet::new(),
            account,
            cast,
            speed,
        }
    }

    pub(super) fn play(self, schedule: &Schedule) -> Record {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_all().build().unwrap();
        runtime.block_on(self.record(schedule))
    }

    async fn record(mut self, schedule: &Schedule) -> Record {
        let (space, history) = (&self.account.space, History::default());
        let admin = Admin::new(space.kubectl.kubeconfig(), &self.namespace, self.cast).await;
        let audit_log = space.audit_log.as_ref().unwrap();
        let mut audit = AuditTail::new(audit_log, &self.account.name, &self.namespace);
        admin.set_the_stage(&history).await;
        self.replicas = vec![self.launch(0), self.launch(1)];
        let is_up = |it: &Running| it.log().contains("ready, watching");
        wait_for(async || self.replicas.iter().all(is_up) && admin.leader().await.is_some()).await;

        let mut faults = JoinSet::new();
        for (pause, step) in &schedule.steps {
            sleep(*pause / self.speed).await;
            self.take(step, &admin, &mut faults).await;
        }
        // The last steps get a while under the faults. Then those that are left are lifted.
        let _ = tokio::time::timeout(seconds(45) / self.speed, faults.join_all()).await;
        set_level(&admin.entries, "Low").await;
        let unsettled = self.settle(&admin, &history, &mut audit).await;

        let all = || self.retired.iter().chain(&self.replicas);
        let has_logged_failure = self.logged_failures() > self.failures_before_last_edit;
        let watched = [self.cast.resources()[0], "configmaps", "secrets", "entries"];
        let has_resigned_needlessly = all()
            .any(|replica| replica.log().contains("giving up the lease"))
            && !watched
                .iter()
                .all(|resource| self.unlistable.contains(resource));
        let logs = all().map(|it| format!("A replica's log ends:\n{}\n", it.process.log_tail(25)));
        let logs = logs.collect();
        self.replicas.clear();
        self.retired.clear();
        admin.mark_the_end(&history).await;
        audit.read();
        let has_late_writes = self.has_late_writes();
        Record {
            versions: history.versions(),
            writes: audit.writes,
            gets: audit.gets,
            edits: self.edits,
            held_for: self.held_for,
            has_late_writes,
            has_logged_failure,
            has_resigned_needlessly,
            unsettled,
            logs,
        }
    }

    fn has_late_writes(&self) -> bool {
        self.proxies.iter().any(|it| it.late_writes() > 0)
    }

    fn logged_failures(&self) -> usize {
        let logs = self.retired.iter().chain(&self.replicas).map(Running::log);
        logs.map(|it| it.matches("asks for a failure").count())
            .sum()
    }

    fn launch(&self, replica: usize) -> Running {
        let flags = format!(
            "--leader-elect --leader-election-namespace={}",
            self.namespace
        );
        let (host, speed) = (replica.to_string(), self.speed.to_string());
        let controller = self.cast.controller();
        let variables = [
            ("CONTROLLER", &*controller),
            ("HOSTNAME", &host),
            ("OPGEN_TIMER_SPEED", &speed),
        ];
        let proxy = self.proxies[replica].account();
        (self.account).launch_as(proxy, &self.namespace, &flags, &variables)
    }

    async fn take(&mut self, step: &Step, admin: &Admin, faults: &mut JoinSet<()>) {
        let leader = admin.leader().await.unwrap_or(0);
        let sent = Timestamp::now();
        let edit = |spec| Edit {
            spec,
            sent,
            answered: Timestamp::now(),
        };
        match step {
            Step::Apply(spec) => {
                self.failures_before_last_edit = self.logged_failures();
                let (spec, serial) = (spec.at_speed(self.speed), self.edits.len() + 1);
                let spec = admin.apply_spec("ledger", spec, serial).await;
                self.edits.push(edit(spec));
            }
            Step::Annotate => {
                let patch = json!({"metadata": {"annotations": {"at": Timestamp::now()}}});
                let (params, patch) = (PatchParams::default(), Patch::Merge(patch));
                unless_absent(admin.ledgers.patch("ledger", &params, &patch).await);
                admin.litter().await;
            }
            Step::Delete => {
                unless_absent(admin.ledgers.delete("ledger", &Default::default()).await);
                self.edits.push(edit(Value::Null));
            }
            Step::DeleteChild => {
                unless_absent(admin.maps.delete("main", &Default::default()).await)
            }
            Step::Kill | Step::Terminate => {
                let is_killed = matches!(step, Step::Kill);
                self.replicas[leader].signal(if is_killed { "KILL" } else { "TERM" });
                let successor = self.launch(leader);
                let old = std::mem::replace(&mut self.replicas[leader], successor);
                self.retired.push(old);
            }
            Step::Restore => {
                self.retired.append(&mut self.replicas);
                // One that was told to terminate may still be draining.
                self.retired.iter_mut().for_each(Running::kill);
                lose_and_restore(admin).await;
                self.replicas = vec![self.launch(0), self.launch(1)];
            }
            Step::Undecodable { lasts } => {
                let (entries, lasts) = (admin.entries.clone(), *lasts / self.speed);
                set_level(&entries, "Unheard").await;
                faults.spawn(async move {
                    sleep(lasts).await;
                    set_level(&entries, "High").await;
                });
            }
            Step::Outage { resource, lasts } => {
                self.unlistable.insert(resource);
                let traffic = Traffic::of(&[Verb::List, Verb::Watch]).to(resource);
                let fail = |proxy: &FaultProxy| proxy.inject(Fault::Status(500), traffic.clone());
                let injections = self.proxies.each_ref().map(fail);
                let lasts = *lasts / self.speed;
                faults.spawn(async move {
                    sleep(lasts).await;
                    drop(injections);
                });
            }
            Step::Inject {
                on_leader,
                fault,
                traffic,
                lasts,
            } => {
                let (lasts, speed) = (*lasts / self.speed, self.speed);
                let (fault, held) = match *fault {
                    Fault::Delay(delay) => (Fault::Delay(delay / speed), 2 * delay / speed),
                    Fault::Stall | Fault::Status(429) => (*fault, 2 * lasts),
                    other => (other, Duration::ZERO),
                };
                if traffic.has(Verb::Get) || traffic.has(Verb::Write) {
                    self.held_for += held;
                }
                if traffic.has(Verb::List) {
                    let resources = self.cast.resources();
                    let is_target = |resource: &&&str| traffic.clone().to(resource) == *traffic;
                    match resources.iter().find(is_target) {
                        Some(resource) => drop(self.unlistable.insert(resource)),
                        None => self.unlistable.extend(resources),
                    }
                }
                let proxy = &self.proxies[if *on_leader { leader } else { 1 - leader }];
                let injection = proxy.inject(fault, traffic.clone());
                faults.spawn(async move {
                    sleep(lasts).await;
                    drop(injection);
                });
            }
        }
    }

    /// What is still wrong once the operator has had its time, if anything.
    async fn settle(
        &self,
        admin: &Admin,
        history: &History,
        audit: &mut AuditTail,
    ) -> Option<String> {
        let deadline = Instant::now() + RECOVERY / self.speed + LOAD;
        let (mut writes, mut disturbed_at) = (0, Instant::now());
        loop {
            if self.cast == Cast::Journal && self.has_late_writes() {
                admin.delete_strays(history).await;
            }
            audit.read();
            let has_written = std::mem::replace(&mut writes, audit.writes.len()) != writes;
            let wanted = self.edits.last().map_or(&Value::Null, |it| &it.spec);
            let wrong = history.with(|versions| unsettled(versions, wanted));
            if has_written || wrong.is_some() {
                disturbed_at = Instant::now();
            } else if disturbed_at.elapsed() > QUIET {
                return None;
            }
            if Instant::now() > deadline {
                return wrong.or(Some("the operator keeps writing".to_owned()));
            }
            sleep(POLL).await;
        }
    }
}
