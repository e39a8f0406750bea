//! The operator of one worker, which can be stopped, killed and cut off without disturbing the others.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use opgen_common::debug_switches::CRASH_AFTER_WRITES;
use opgen_control_plane::{Await, Process};
use opgen_fault_proxy::FaultProxy;

use super::environment::Environment;
use crate::{
    cluster::{
        Launch,
        verify::{harness::exploring, transcript::Transcript},
    },
    diagnostic::{Error, Result},
    project::Explained,
};

/// Tells the workers' operators which objects are theirs. Children inherit it.
pub const WORKER_LABEL: &str = "opgen/worker";
const START_TIMEOUT: Duration = Duration::from_secs(30);
const LOG_LINES_SHOWN: usize = 4;

pub struct OperatorProcess<'a> {
    environment: &'a Environment<'a>,
    /// The label selector that confines it to its worker's object. The only operator needs none.
    selector: Option<String>,
    process: Option<Process>,
    pub proxy: Option<FaultProxy>,
    pub transcript: Transcript,
}

impl<'a> OperatorProcess<'a> {
    pub fn new(environment: &'a Environment<'a>, label: Option<&str>) -> Result<Self> {
        Ok(Self {
            environment,
            selector: label.map(|value| format!("{WORKER_LABEL}={value}")),
            process: None,
            proxy: None,
            transcript: Transcript::new()?,
        })
    }

    /// Stops the operator, and decides whether it goes through a fault proxy from its next start on.
    pub fn use_proxy(&mut self, is_needed: bool) -> Result<()> {
        self.stop();
        let proxy = is_needed.then(|| FaultProxy::start(self.environment.cluster.account()));
        self.proxy = proxy.transpose().diagnosed()?;
        Ok(())
    }

    pub fn stop(&mut self) {
        self.process = None;
    }

    /// Starts a new process, and waits until it is ready or has crashed as it was asked to.
    pub fn restart(&mut self, crash_after: Option<usize>) -> Result<()> {
        self.stop();
        self.transcript.forget_reconciles()?;
        let mut variables = vec![self.transcript.variable(), exploring()];
        variables.extend(crash_after.map(|writes| (CRASH_AFTER_WRITES, writes.to_string())));
        let proxy = self.proxy.as_ref().map(FaultProxy::account);
        let launch = Launch {
            account: proxy.unwrap_or(self.environment.cluster.account()),
            variables: &variables,
            selector: self.selector.as_deref(),
            serves_webhooks: self.selector.is_none(),
        };
        let (mut process, port) = self
            .environment
            .cluster
            .launch(self.environment.build, launch)?;
        let started = Instant::now();
        while !Await::Ready.is_reached(port) {
            let has_ended = process.exit_status().is_some();
            if has_ended && (crash_after.is_some() || self.has_reconciled()?) {
                break;
            } else if has_ended || started.elapsed() > START_TIMEOUT {
                let log = process.log_tail(LOG_LINES_SHOWN);
                return Err(Error::new(
                    format!("the operator did not become ready. Its log ends:\n{log}"),
                    "if it cannot run beside another of itself, pass --jobs 1",
                ));
            }
            sleep(Duration::from_millis(20));
        }
        self.process = Some(process);
        Ok(())
    }

    fn has_reconciled(&mut self) -> Result<bool> {
        self.transcript.read()?;
        Ok(self.transcript.has_reconciles())
    }

    pub fn is_running(&mut self) -> bool {
        self.process.is_some() && self.exit().is_none()
    }

    /// Says how the process ended, if it did so by itself.
    pub fn exit(&mut self) -> Option<String> {
        let process = self.process.as_mut()?;
        let status = process.exit_status()?;
        let log = process.log_tail(LOG_LINES_SHOWN);
        Some(format!(
            "the operator ended ({status}). Its log ends:\n{log}"
        ))
    }
}
