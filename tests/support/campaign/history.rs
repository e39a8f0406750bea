//! What happened in one namespace: every version of its objects, and the operator's requests.

use std::{
    fs::File,
    io::{BufRead, BufReader, Seek, SeekFrom},
    path::Path,
    sync::{Arc, Mutex},
};

use futures::TryStreamExt;
use k8s_openapi::jiff::Timestamp;
use kube::{
    Api,
    api::{DynamicObject, ListParams, WatchEvent, WatchParams},
};
use serde_json::{Value, json};

/// The annotation of a restored child. It holds the uid that its mark named, if it had one.
pub(super) const RESTORED_FROM: &str = "restored-from";

#[derive(Clone)]
pub(super) struct Version {
    /// One etcd holds every kind here, so this orders them all.
    pub(super) revision: u64,
    pub(super) is_deletion: bool,
    pub(super) object: Value,
}

#[derive(Clone, Default)]
pub(super) struct History(Arc<Mutex<Vec<Version>>>);

impl History {
    pub(super) async fn follow(&self, api: &Api<DynamicObject>) {
        let list = api.list(&ListParams::default()).await.unwrap();
        let mut from = list.metadata.resource_version.unwrap();
        let (api, versions) = (api.clone(), self.0.clone());
        tokio::spawn(async move {
            loop {
                let events = api.watch(&WatchParams::default(), &from).await.unwrap();
                let mut events = std::pin::pin!(events);
                while let Some(event) = events.try_next().await.unwrap() {
                    let (object, is_deletion) = match event {
                        WatchEvent::Added(it) | WatchEvent::Modified(it) => (it, false),
                        WatchEvent::Deleted(it) => (it, true),
                        WatchEvent::Bookmark(_) => continue,
                        WatchEvent::Error(status) => panic!("{status}"),
                    };
                    from = object.metadata.resource_version.clone().unwrap();
                    versions.lock().unwrap().push(Version {
                        revision: from.parse().unwrap(),
                        is_deletion,
                        object: json!(object),
                    });
                }
            }
        });
    }

    /// Each kind's versions are in order, but not those of all kinds.
    pub(super) fn with<T>(&self, look: impl FnOnce(&[Version]) -> T) -> T {
        look(&self.0.lock().unwrap())
    }

    pub(super) fn versions(&self) -> Vec<Version> {
        let mut versions = self.0.lock().unwrap().clone();
        versions.sort_by_key(|it| it.revision);
        versions
    }
}

/// The object of that name, if it exists at the end of `versions`.
pub(super) fn latest<'a>(versions: &'a [Version], name: &str) -> Option<&'a Version> {
    let latest = versions.iter().rfind(|it| it.name() == name);
    latest.filter(|it| !it.is_deletion)
}

impl Version {
    pub(super) fn name(&self) -> &str {
        self.object["metadata"]["name"].as_str().unwrap()
    }

    /// The Ledger that this is, or belongs to.
    pub(super) fn ledger_uid(&self) -> &Value {
        let metadata = &self.object["metadata"];
        match (self.name(), &metadata["labels"]["opgen/owner-uid"]) {
            ("ledger", _) => &metadata["uid"],
            (_, Value::Null) => &metadata["ownerReferences"][0]["uid"],
            (_, marked) => marked,
        }
    }

    pub(super) fn is_restored(&self) -> bool {
        self.object["metadata"]["annotations"][RESTORED_FROM].is_string()
    }

    /// Whether it is a restored child that no Ledger has asked for since.
    pub(super) fn awaits_adoption(&self) -> bool {
        let former = &self.object["metadata"]["annotations"][RESTORED_FROM];
        self.is_restored() && (self.ledger_uid().is_null() || self.ledger_uid() == former)
    }

    pub(super) fn is_going(&self) -> bool {
        self.is_deletion || !self.object["metadata"]["deletionTimestamp"].is_null()
    }
}

/// A request for the Ledger or a child that the server accepted.
pub(super) struct Request {
    pub(super) verb: String,
    pub(super) name: String,
    pub(super) received: Timestamp,
}

/// Reads the audit log as it grows, which all schedules share.
pub(super) struct AuditTail {
    log: BufReader<File>,
    line: String,
    wanted: [String; 2],
    pub(super) writes: Vec<Request>,
    pub(super) gets: Vec<Request>,
}

impl AuditTail {
    pub(super) fn new(path: &Path, account: &str, namespace: &str) -> Self {
        let mut log = BufReader::new(File::open(path).unwrap());
        log.seek(SeekFrom::End(0)).unwrap();
        Self {
            log,
            line: String::new(),
            wanted: [namespace, account].map(str::to_owned),
            writes: Vec::new(),
            gets: Vec::new(),
        }
    }

    pub(super) fn read(&mut self) {
        while self.log.read_line(&mut self.line).unwrap() > 0 && self.line.ends_with('\n') {
            if self.wanted.iter().all(|it| self.line.contains(it)) {
                let request: Value = serde_json::from_str(&self.line).unwrap();
                let (verb, target) = (request["verb"].as_str().unwrap(), &request["objectRef"]);
                let counts = !["list", "watch"].contains(&verb)
                    && target["resource"] != "leases"
                    && target["resource"] != "events";
                if counts
                    && target["name"].is_string()
                    && request["responseStatus"]["code"].as_u64().unwrap() < 300
                {
                    let all = if verb == "get" {
                        &mut self.gets
                    } else {
                        &mut self.writes
                    };
                    let is_eviction = target["subresource"] == "eviction";
                    all.push(Request {
                        verb: if is_eviction { "delete" } else { verb }.to_owned(),
                        name: target["name"].as_str().unwrap().to_owned(),
                        received: crate::received_at(&request),
                    });
                }
            }
            self.line.clear();
        }
    }
}
