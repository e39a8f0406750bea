//! Whether a Pod is ready.

use serde_json::Value;

use super::{
    conditions::{explanation, find},
    verdict::Verdict::{self, Failed, Pending, Ready},
};
use crate::json::{list, text};

/// A pod that cannot be scheduled or that keeps crashing has not failed: a new node, or the start of
/// what it depends on, cures it with nobody's help.
pub(super) fn judge(pod: &Value) -> Verdict {
    let status = &pod["status"];
    match text(&status["phase"]) {
        "Succeeded" => Ready,
        "Running" if find(status, "Ready", "True").is_some() => Ready,
        "Failed" => {
            let cause = status["message"].as_str().map(str::to_owned);
            let cause = cause.or_else(|| stopped_container(status));
            Failed(cause.unwrap_or_else(|| "it has failed".to_owned()))
        }
        _ => Pending(why_unready(pod)),
    }
}

fn why_unready(pod: &Value) -> String {
    let status = &pod["status"];
    if let Some(unscheduled) = find(status, "PodScheduled", "False") {
        return format!("it is not scheduled: {}", explanation(unscheduled));
    }
    let cause = stopped_container(status);
    let cause = cause.or_else(|| find(status, "Ready", "False").map(explanation));
    cause.unwrap_or_else(|| {
        if status["phase"] != "Running" && pod["spec"]["nodeName"].is_null() {
            "it is not scheduled".to_owned()
        } else {
            "it is not ready".to_owned()
        }
    })
}

/// The kubelet's message is left out, as it changes with each back-off and would cause a write.
fn stopped_container(status: &Value) -> Option<String> {
    let lists = ["initContainerStatuses", "containerStatuses"];
    let mut containers = lists.into_iter().flat_map(|field| list(&status[field]));
    containers.find_map(|container| {
        let name = text(&container["name"]);
        let state = &container["state"];
        if let Some(reason) = state["waiting"]["reason"].as_str() {
            return Some(format!("container {name} is in {reason}"));
        }
        let code = state["terminated"]["exitCode"].as_i64()?;
        (code != 0).then(|| format!("container {name} has exited with code {code}"))
    })
}
