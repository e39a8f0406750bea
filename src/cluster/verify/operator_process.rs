//! One process of the operator at a time, which can be stopped, killed at a write and cut off.

use std::{
    sync::Arc,
    thread::sleep,
    time::{Duration, Instant},
};

use opgen_common::debug_switches::EXPLORING;
use opgen_control_plane::Process;
use opgen_fault_proxy::{FaultProxy, Injection, Traffic, Verb};
use parking_lot::Mutex;

use super::{audit::HOUSEKEEPING, test_bed::TestBed, transcript::Transcript};
use crate::{
    cluster::Launch,
    diagnostic::{Error, Result},
    project::Explained,
};

const START_TIMEOUT: Duration = Duration::from_secs(30);
const LOG_LINES_SHOWN: usize = 6;

pub struct OperatorProcess {
    /// The proxy shares this, in order to kill the process between two of its requests.
    process: Arc<Mutex<Option<Process>>>,
    crash: Option<Injection>,
    pub proxy: Option<FaultProxy>,
    pub transcript: Transcript,
    pub role: Role,
}

/// How a process of our runtime shares the cluster with others of the same operator.
pub enum Role {
    Alone,
    /// It serves the webhooks, and reconciles the objects that have no worker's label.
    BesideWorkers,
    /// It reconciles only the objects that have this value of the workers' label.
    Worker(String),
}

/// Tells the workers' operators which objects are theirs. Children inherit it.
pub const WORKER_LABEL: &str = "opgen/worker";

/// What came of starting a process.
#[derive(PartialEq)]
pub enum Start {
    Started,
    /// It runs, but has shown no sign of having started.
    Silent,
}

impl OperatorProcess {
    pub fn new(role: Role) -> Result<Self> {
        Ok(Self {
            process: Arc::default(),
            crash: None,
            proxy: None,
            transcript: Transcript::new()?,
            role,
        })
    }

    /// Takes on a process that was started with this transcript.
    pub fn adopt(&mut self, process: Process) {
        *self.process.lock() = Some(process);
    }

    /// Stops the operator, and decides whether it goes through a fault proxy from its next start on.
    pub fn use_proxy(&mut self, bed: &TestBed, is_needed: bool) -> Result<()> {
        self.stop();
        let proxy = is_needed.then(|| FaultProxy::start(&bed.account));
        self.proxy = proxy.transpose().diagnosed()?;
        Ok(())
    }

    pub fn stop(&mut self) {
        self.crash = None;
        *self.process.lock() = None;
    }

    /// Starts a new process, and waits until it has started. With `crash_after`, the proxy kills it once that
    /// many of its writes have taken effect.
    pub fn restart(&mut self, bed: &TestBed, crash_after: Option<usize>) -> Result<()> {
        match self.try_to_start(bed, crash_after, START_TIMEOUT)? {
            Start::Started => Ok(()),
            Start::Silent => Err(self.has_not_started()),
        }
    }

    pub fn try_to_start(
        &mut self,
        bed: &TestBed,
        crash_after: Option<usize>,
        timeout: Duration,
    ) -> Result<Start> {
        self.stop();
        self.transcript.forget_reconciles()?;
        self.crash = crash_after
            .map(|writes| self.crash_after(writes))
            .transpose()?;
        let selector = match &self.role {
            Role::Alone => None,
            Role::BesideWorkers => Some(format!("!{WORKER_LABEL}")),
            Role::Worker(value) => Some(format!("{WORKER_LABEL}={value}")),
        };
        let mut variables = vec![self.transcript.variable()];
        variables.extend(selector.as_ref().map(|_| (EXPLORING, "true".to_owned())));
        let launch = Launch {
            account: self
                .proxy
                .as_ref()
                .map_or(&bed.account, FaultProxy::account),
            variables: &variables,
            selector: selector.as_deref(),
            serves_webhooks: !matches!(self.role, Role::Worker(_)),
        };
        // The lock is held meanwhile, so that the proxy cannot come to kill a process that is not there yet.
        let mut slot = self.process.lock();
        let (process, sign) = bed.launch(launch)?;
        *slot = Some(process);
        drop(slot);

        let started = Instant::now();
        while !bed.has_started(sign)? && !self.was_killed() {
            if self.exit().is_some() {
                // If a reconcile has ended it, that is for a check to report.
                self.transcript.read()?;
                if self.transcript.has_reconciles() {
                    break;
                }
                return Err(self.has_not_started());
            } else if started.elapsed() > timeout {
                return Ok(Start::Silent);
            }
            sleep(Duration::from_millis(20));
        }
        Ok(Start::Started)
    }

    fn crash_after(&self, writes: usize) -> Result<Injection> {
        let proxy = self.proxy.as_ref();
        let proxy = proxy.ok_or_else(|| Error::bug("a crash needs the fault proxy"))?;
        let process = self.process.clone();
        let traffic = Traffic::of(&[Verb::Write]).except(&HOUSEKEEPING);
        Ok(proxy.crash_at_request(writes, traffic, move || *process.lock() = None))
    }

    fn has_not_started(&self) -> Error {
        let cure = match self.role {
            Role::Worker(_) => "if it cannot run beside another of itself, pass --jobs 1",
            _ => "mend what that names; its flags go after `--`, and it has opgen's environment",
        };
        Error::new(
            format!("the operator did not start. {}", self.log_tail()),
            cure,
        )
    }

    /// Whether the proxy has killed it, as it was asked to.
    pub fn was_killed(&self) -> bool {
        self.crash.is_some() && self.process.lock().is_none()
    }

    pub fn is_running(&self) -> bool {
        let mut process = self.process.lock();
        process
            .as_mut()
            .is_some_and(|process| process.exit_status().is_none())
    }

    /// Says how the process ended, if it did so by itself.
    pub fn exit(&self) -> Option<String> {
        let status = self.process.lock().as_mut()?.exit_status()?;
        Some(format!(
            "the operator ended ({status}). {}",
            self.log_tail()
        ))
    }

    /// Quotes the log for a person. No verdict depends on it.
    pub fn log_tail(&self) -> String {
        let process = self.process.lock();
        match process
            .as_ref()
            .map(|process| process.log_tail(LOG_LINES_SHOWN))
        {
            Some(log) if !log.is_empty() => format!("Its log ends:\n{log}"),
            _ => "It has printed nothing.".to_owned(),
        }
    }
}

impl Drop for OperatorProcess {
    fn drop(&mut self) {
        self.stop();
    }
}
