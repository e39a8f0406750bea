use std::{
    path::{Path, PathBuf},
    thread::sleep,
    time::{Duration, SystemTime},
};

use opgen_control_plane::{Fixtures, Manifest, OperatorCluster, Process, Refusal};

use super::{generate, operator_args::OperatorArgs};
use crate::{
    cluster::DevCluster,
    diagnostic::{Error, Result, listed},
    project::Build,
    system::{disk, ui},
};

const POLL_EVERY: Duration = Duration::from_millis(250);
const WATCHED_FOLDERS: [&str; 3] = ["src", "config/samples", Fixtures::FOLDER];
const WATCHED_FILES: [&str; 3] = ["Cargo.toml", "build.rs", "opgen.toml"];

#[derive(clap::Args)]
pub struct Args {
    /// Use the cluster of this kubectl context, instead of a throwaway one
    #[arg(long, value_name = "NAME")]
    context: Option<String>,

    #[command(flatten)]
    operator: OperatorArgs,
}

/// Runs until it is interrupted. Watchdogs then end all that it started.
pub fn run(folder: &Path, args: &Args) -> Result<()> {
    let started = SystemTime::now();
    let build = generate::build(folder)?;
    let mut sources = modification_times(&build.root);
    // What was saved during that build may not be in it.
    sources.retain(|(_, modified)| *modified < Some(started));
    let fixtures = build.fixtures()?;
    let context = args.context.as_deref();
    ui::status("Starting", context.unwrap_or("a control plane"));
    let mut dev_cluster = DevCluster::new(&build, &fixtures, context, &args.operator.arguments)?;
    let mut operator = None;
    let mut applied = Vec::new();
    start(&mut dev_cluster, &build, &mut operator)?;
    apply_new_samples(&dev_cluster, &build, &mut applied)?;
    match &args.context {
        None => {
            ui::note("pods are simulated: they are marked as running, but nothing runs in them");
            ui::output(&format!(
                "export KUBECONFIG={}\n",
                dev_cluster.admin().kubeconfig().display()
            ));
        }
        Some(_) => ui::note("webhooks are off, as that cluster cannot reach this machine"),
    }
    ui::status("Ready", "and watching for changes; Ctrl-C stops everything");

    loop {
        sleep(POLL_EVERY);
        if operator.as_mut().is_some_and(|operator| !operator.relay()) {
            ui::note("the operator has ended; it starts again at the next change");
            operator = None;
        }
        let current = modification_times(&build.root);
        if current == sources {
            continue;
        }
        sources = current;
        let restarted = generate::build(&build.root).and_then(|build| {
            dev_cluster.install(&build, &build.fixtures()?)?;
            start(&mut dev_cluster, &build, &mut operator)?;
            apply_new_samples(&dev_cluster, &build, &mut applied)
        });
        match restarted {
            Ok(()) => ui::status("Restarted", "with the objects as they were"),
            Err(error) => {
                ui::error(&error);
                operator
                    .iter()
                    .for_each(|_| ui::note("the operator keeps running as it was"));
            }
        }
    }
}

fn start(
    dev_cluster: &mut DevCluster,
    build: &Build,
    operator: &mut Option<Operator>,
) -> Result<()> {
    let existing = dev_cluster.take_existing_fixtures();
    if !existing.is_empty() {
        ui::note(format!(
            "these fixtures exist, and are left as they are:{}",
            listed(existing)
        ));
    }
    // The old one must let go of the webhooks' port first.
    *operator = None;
    let process = dev_cluster.start_operator(build, &[])?;
    *operator = Some(Operator {
        process,
        relayed: 0,
    });
    report(&dev_cluster.finish_fixtures()?);
    Ok(())
}

/// Leaves the other samples' objects as the author has changed or deleted them.
fn apply_new_samples(
    dev_cluster: &DevCluster,
    build: &Build,
    applied: &mut Vec<Manifest>,
) -> Result<()> {
    let mut samples = build.samples()?;
    let is_new = |sample: &&Manifest| {
        applied
            .iter()
            .all(|earlier| earlier.object() != sample.object())
    };
    let new = Vec::from_iter(samples.iter().filter(is_new).cloned());
    let refused = dev_cluster.apply_samples(&new, OperatorCluster::PATIENCE)?;
    report(&refused);
    samples.retain(|sample| {
        refused
            .iter()
            .all(|refusal| refusal.manifest.object() != sample.object())
    });
    *applied = samples;
    Ok(())
}

fn report(refused: &[Refusal]) {
    for refusal in refused {
        let cure = "correct it, or add what it needs; it is tried again at the next change";
        ui::error(&Error::new(refusal, cure));
    }
}

struct Operator {
    process: Process,
    /// How much of its log has been shown.
    relayed: u64,
}

impl Operator {
    /// Shows what it has logged, and returns whether it still runs.
    fn relay(&mut self) -> bool {
        let is_running = self.process.exit_status().is_none();
        let news = self.process.log_from(self.relayed);
        self.relayed += news.len() as u64;
        ui::relayed(&news);
        is_running
    }
}

fn modification_times(root: &Path) -> Vec<(PathBuf, Option<SystemTime>)> {
    let in_folders = WATCHED_FOLDERS
        .iter()
        .flat_map(|folder| disk::files_under(&root.join(folder)).unwrap_or_default());
    let files = in_folders.chain(WATCHED_FILES.map(|name| root.join(name)));
    // Editors keep swap files beside the real ones.
    let files = files.filter(|file| {
        file.file_name()
            .is_some_and(|name| !name.to_string_lossy().starts_with(['.', '#']))
    });
    files
        .map(|file| {
            (
                file.clone(),
                file.metadata()
                    .and_then(|metadata| metadata.modified())
                    .ok(),
            )
        })
        .collect()
}
