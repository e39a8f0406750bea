//! Holds what happened against the promises. It knows the reconcilers, and not the runtime.
//! The owner is called `ledger`, whatever its kind.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use super::history::{Request, Version, latest};
use crate::condition;

/// The longest from asking the API server to the delete that follows, on a busy machine.
const ROUND_TRIP: Duration = Duration::from_secs(3);

pub(super) struct Record {
    pub(super) versions: Vec<Version>,
    pub(super) writes: Vec<Request>,
    pub(super) gets: Vec<Request>,
    pub(super) edits: Vec<Edit>,
    /// The longest that the proxies can have held up a read and the write after it.
    pub(super) held_for: Duration,
    pub(super) has_late_writes: bool,
    /// Since the last edit.
    pub(super) has_logged_failure: bool,
    /// Whether a leader gave up the Lease although it could still list some kind.
    pub(super) has_resigned_needlessly: bool,
    pub(super) unsettled: Option<String>,
    pub(super) logs: String,
}

pub(super) struct Edit {
    /// Null for a deletion.
    pub(super) spec: Value,
    /// It was stored between these two.
    pub(super) sent: Timestamp,
    pub(super) answered: Timestamp,
}

pub(super) fn violations(record: &Record) -> Vec<String> {
    let mut found = Vec::from_iter(record.unsettled.iter().map(|it| format!("unsettled: {it}")));
    found.extend(deleted_although_wanted(record));
    found.extend(serial_fell(&record.versions));
    let ledgers = record.versions.iter().filter(|it| it.name() == "ledger");
    let mut uids = Vec::from_iter(ledgers.map(Version::ledger_uid));
    uids.dedup();
    for uid in uids {
        let is_its_own =
            |version: &&Version| version.ledger_uid() == uid && !version.awaits_adoption();
        let life = Vec::from_iter(record.versions.iter().filter(is_its_own));
        found.extend(ready_though_refused(&life));
        found.extend(deleted_by_an_older_spec(&life));
        found.extend(taken_back(&life));
        // These two promises assume that no write lands after its sender has given it up.
        if !record.has_late_writes {
            found.extend(brought_back(&life));
            found.extend(ready_too_early(&life));
        }
    }
    let fails = record
        .edits
        .last()
        .is_some_and(|it| it.spec["fails"] == true);
    if fails && !record.has_logged_failure {
        found.push("silent: the failure was not logged".to_owned());
    }
    if record.has_resigned_needlessly {
        found.push("stopped: the Lease was given up for the outage of a kind".to_owned());
    }
    found
}

/// How the objects differ from what the spec `wanted` asks for.
pub(super) fn unsettled(versions: &[Version], wanted: &Value) -> Option<String> {
    let latest = |name: &str| latest(versions, name);
    let ledger = latest("ledger");
    let (object, fails) = (
        ledger.map_or(&Value::Null, |it| &it.object),
        wanted["fails"] == true,
    );
    let ready = condition(object, "Ready");
    let reason = if fails {
        "ReconcileError"
    } else if wanted["refused"] == true {
        "Invalid"
    } else {
        "Reconciled"
    };
    let is_reported = ready["observedGeneration"] == object["metadata"]["generation"]
        && ready["reason"] == reason;
    if object["spec"] != *wanted || ledger.is_some() && !is_reported {
        return Some(format!(
            "the Ledger is at {} with {ready}",
            object["metadata"]["generation"]
        ));
    }
    if let Some(wanted_serial) = wanted["serial"].as_u64() {
        let mut serials = SERIALS.iter();
        if let Some((name, field, _)) = serials.find(|(name, _, read)| {
            latest(name).and_then(|it| read(&it.object)) != Some(wanted_serial)
        }) {
            return Some(format!("the {field} of {name} is not {wanted_serial}"));
        }
        let mut unwanted = ["scrap", "lodger"]
            .into_iter()
            .filter(|it| !wants(wanted, it));
        if let Some(name) = unwanted.find(|it| latest(it).is_some()) {
            return Some(format!("{name} is still there"));
        }
    }
    ["main", "listed", "extra", "password"]
        .into_iter()
        .find_map(|name| {
            let is_right = match (latest(name), wants(wanted, name)) {
                // An early return leaves the password as it finds it.
                _ if name == "password" && wanted["early"] == true => true,
                (None, is_wanted) => !is_wanted,
                (Some(child), false) => fails || child.awaits_adoption(),
                (Some(child), true) => {
                    Some(child.ledger_uid()) == ledger.map(Version::ledger_uid)
                        && (name == "password" || *value(child) == wanted["value"])
                }
            };
            (!is_right).then(|| format!("the child {name} does not fit {wanted}"))
        })
}

fn wants(spec: &Value, child: &str) -> bool {
    match child {
        "main" | "listed" => !spec.is_null(),
        "password" => spec["password"] == true || spec["early"] == true,
        "scrap" | "lodger" => spec.is_null() || spec["extra"] == true,
        _ => spec[child] == true && spec["early"] != true,
    }
}

/// Where a Journal's serial is written, by `Edits`, `Scales`, `EditsStatus` and `Progress`.
type Serial = (&'static str, &'static str, fn(&Value) -> Option<u64>);
const SERIALS: [Serial; 4] = [
    ("shared", "data", |it| number_in(&it["data"]["serial"])),
    ("scaled", "scale", |it| it["spec"]["replicas"].as_u64()),
    ("scaled", "status", |it| {
        number_in(&condition(it, "Noted")["message"])
    }),
    ("ledger", "progress", |it| {
        number_in(&condition(it, "Begun")["message"])
    }),
];

fn number_in(text: &Value) -> Option<u64> {
    text.as_str()?.parse().ok()
}

fn serial_fell(versions: &[Version]) -> Option<String> {
    SERIALS.iter().find_map(|(name, field, read)| {
        let its_own = versions.iter().filter(|it| it.name() == *name);
        let serials = Vec::from_iter(its_own.filter_map(|it| read(&it.object)));
        (!serials.is_sorted()).then(|| format!("reverted: the {field} of {name} went {serials:?}"))
    })
}

fn value(map: &Version) -> &Value {
    &map.object["data"]["key"]
}

fn generation(ledger: &Version) -> u64 {
    ledger.object["metadata"]["generation"].as_u64().unwrap()
}

fn ledgers<'a>(life: &[&'a Version]) -> impl DoubleEndedIterator<Item = &'a Version> {
    life.iter().copied().filter(|it| it.name() == "ledger")
}

/// The operator deleted a child that every spec had wanted since it last asked the server.
fn deleted_although_wanted(record: &Record) -> Option<String> {
    let mut deletes = record.writes.iter().filter(|it| it.verb == "delete");
    let wrong = deletes.find(|delete| {
        let sent = delete.received - record.held_for;
        let reads = record.gets.iter().filter(|it| it.name == "ledger");
        let reads = reads
            .map(|it| it.received)
            .filter(|it| (sent - ROUND_TRIP..sent).contains(it));
        let asked = reads.max().unwrap_or(sent);
        let first = record.edits.iter().rposition(|it| it.answered <= asked);
        let recent = record.edits[first.unwrap_or(0)..].iter();
        let mut recent = recent.take_while(|it| it.sent <= delete.received);
        first.is_some() && recent.all(|it| wants(&it.spec, &delete.name))
    })?;
    Some(format!(
        "deleted: {} at {}, when the spec wanted it",
        wrong.name, wrong.received
    ))
}

/// A child went although every spec since its creation wanted it.
fn deleted_by_an_older_spec(life: &[&Version]) -> Option<String> {
    let mut versions = life.iter().enumerate();
    let (_, wrong) = versions.find(|(index, child)| {
        if !child.is_deletion || !["listed", "extra", "password"].contains(&child.name()) {
            return false;
        }
        let uid = |it: &Version| it.object["metadata"]["uid"].clone();
        let created = life.iter().position(|it| uid(it) == uid(child)).unwrap();
        let before = ledgers(&life[..created]).next_back();
        let mut since = before.into_iter().chain(ledgers(&life[created..*index]));
        // If it was dropped and wanted again, the creation may be the answer to either.
        let mut earlier =
            ledgers(&life[..created]).map(|it| wants(&it.object["spec"], child.name()));
        let was_dropped = earlier.any(|it| it) && earlier.any(|it| !it);
        !was_dropped && since.all(|it| !it.is_going() && wants(&it.object["spec"], child.name()))
    })?;
    Some(format!(
        "deleted: {}, which every spec since had wanted",
        wrong.name()
    ))
}

/// The main child's values must follow the specs in their order.
fn taken_back(life: &[&Version]) -> Option<String> {
    let mut reached = 0;
    for (index, map) in life.iter().enumerate().filter(|it| it.1.name() == "main") {
        let mut specs = ledgers(&life[..index]).filter(|it| generation(it) >= reached);
        reached = match specs.find(|it| it.object["spec"]["value"] == *value(map)) {
            _ if map.is_deletion => 0,
            Some(spec) => generation(spec),
            // It is adopted with the value of the backup.
            None if reached == 0 && map.is_restored() => 0,
            None => {
                return Some(format!(
                    "reverted: to {} after generation {reached}",
                    value(map)
                ));
            }
        };
    }
    None
}

/// A child that was collected after its owner's deletion exists again.
fn brought_back(life: &[&Version]) -> Option<String> {
    let deleted = life
        .iter()
        .position(|it| it.name() == "ledger" && it.is_deletion)?;
    let after = &life[deleted + 1..];
    let (_, wrong) = after.iter().enumerate().find(|(index, child)| {
        let is_its_end = |it: &&Version| it.is_deletion && it.name() == child.name();
        !child.is_deletion && after[..*index].iter().any(is_its_end)
    })?;
    Some(format!("brought back: {}", wrong.name()))
}

/// `Ready=True` at a generation, though the main child has not had that value since.
fn ready_too_early(life: &[&Version]) -> Option<String> {
    life.iter().enumerate().find_map(|(index, ledger)| {
        let ready = condition(&ledger.object, "Ready");
        let claimed = ready["observedGeneration"].as_u64();
        let claimed = claimed.filter(|_| ready["status"] == "True")?;
        let is_spec = |it: &&Version| it.name() == "ledger" && generation(it) == claimed;
        let edited = life.iter().position(is_spec).unwrap();
        let is_main = |it: &&&Version| it.name() == "main";
        let before = life[..edited].iter().rfind(is_main);
        let mut since = before
            .into_iter()
            .chain(life[edited..index].iter().filter(is_main));
        let is_applied = since.any(|it| *value(it) == life[edited].object["spec"]["value"]);
        (!is_applied).then(|| format!("ready too early: at generation {claimed}"))
    })
}

/// `Ready=True` for a spec that asks for a child which the server refuses.
fn ready_though_refused(life: &[&Version]) -> Option<String> {
    let wrong = ledgers(life).find(|ledger| {
        let ready = condition(&ledger.object, "Ready");
        ledger.object["spec"]["refused"] == true
            && ready["status"] == "True"
            && ready["observedGeneration"] == generation(ledger)
    })?;
    Some(format!(
        "lost a failure: ready at generation {}",
        generation(wrong)
    ))
}
