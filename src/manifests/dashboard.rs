//! A Grafana dashboard. The chart fills in the job and the namespace.

use serde_json::{Value, json};

/// Title, unit and query. `{}` stands for the selector of this release's series.
const PANELS: [(&str, &str, &str); 9] = [
    (
        "Reconciles",
        "ops",
        "sum by (controller, result) (rate(controller_runtime_reconcile_total{}[5m]))",
    ),
    (
        "Errors",
        "ops",
        "sum by (controller) (rate(controller_runtime_reconcile_errors_total{}[5m]))",
    ),
    (
        "Reconcile time, p99",
        "s",
        "histogram_quantile(0.99, sum by (controller, le) \
         (rate(controller_runtime_reconcile_time_seconds_bucket{}[5m])))",
    ),
    ("Queue depth", "short", "sum by (name) (workqueue_depth{})"),
    (
        "Active workers",
        "short",
        "sum by (controller) (controller_runtime_active_workers{})",
    ),
    (
        "API requests",
        "reqps",
        "sum by (method, code) (rate(rest_client_requests_total{}[5m]))",
    ),
    (
        "Leader",
        "short",
        "sum by (pod) (leader_election_master_status{})",
    ),
    (
        "CPU",
        "percentunit",
        "sum by (pod) (rate(process_cpu_seconds_total{}[5m]))",
    ),
    (
        "Memory",
        "bytes",
        "sum by (pod) (process_resident_memory_bytes{})",
    ),
];

pub fn of(project: &str) -> Value {
    let selector = r#"{job="__JOB__", namespace="__NAMESPACE__"}"#;
    let panels = PANELS
        .iter()
        .enumerate()
        .map(|(index, (title, unit, query))| {
            json!({
                "id": index + 1,
                "type": "timeseries",
                "title": title,
                "datasource": {"type": "prometheus", "uid": "${datasource}"},
                "gridPos": {"x": index % 3 * 8, "y": index / 3 * 8, "w": 8, "h": 8},
                "fieldConfig": {"defaults": {"unit": unit}},
                "targets": [{"refId": "A", "expr": query.replace("{}", selector)}],
            })
        });
    json!({
        "title": format!("{project} (__NAMESPACE__/__JOB__)"),
        "schemaVersion": 39,
        "time": {"from": "now-1h", "to": "now"},
        "templating": {"list": [{"name": "datasource", "type": "datasource", "query": "prometheus"}]},
        "panels": panels.collect::<Vec<_>>(),
    })
}
