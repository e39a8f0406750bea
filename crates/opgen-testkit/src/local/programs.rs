//! Finds the programs of a cluster, and installs those that are missing.

use std::{
    env,
    fs::{self, File},
    io::IsTerminal,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, bail, ensure};
use ring::digest::{SHA256, digest};

use super::process::{hex, output_of};

const KUBERNETES: &str = "1.34.3";
const ETCD: &str = "3.6.5";
/// The newest that conda-forge has.
const CONDA_ETCD: &str = "3.4.16";
const HELM_3: &str = "3.19.0";
const HELM_4: &str = "4.2.0";

/// A program at a pinned version.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Program {
    Etcd,
    ApiServer,
    ControllerManager,
    Kubectl,
    Helm3,
    Helm4,
}

/// Where to look for programs, and where to get them.
pub struct Installer {
    /// Folders that are searched first.
    pub search_path: Vec<PathBuf>,
    /// Where installed programs are kept.
    pub cache: PathBuf,
    /// Replaces the `https:/` of each official download's address.
    pub mirror: Option<String>,
}

struct Release {
    url: String,
    checksums_url: String,
    /// The program's path in the download, if that is an archive.
    member: Option<String>,
}

impl Program {
    /// The program's path, after installing it if need be.
    pub fn path(self) -> Result<PathBuf> {
        Installer::from_env()?.provide(self)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Etcd => "etcd",
            Self::ApiServer => "kube-apiserver",
            Self::ControllerManager => "kube-controller-manager",
            Self::Kubectl => "kubectl",
            Self::Helm3 | Self::Helm4 => "helm",
        }
    }

    fn conda_package(self) -> (&'static str, &'static str) {
        match self {
            Self::Etcd => ("etcd", CONDA_ETCD),
            Self::ApiServer | Self::ControllerManager => ("kubernetes-server", KUBERNETES),
            Self::Kubectl => ("kubernetes-client", KUBERNETES),
            Self::Helm3 => ("kubernetes-helm", HELM_3),
            Self::Helm4 => ("kubernetes-helm", HELM_4),
        }
    }

    fn version(self) -> &'static str {
        match self {
            Self::Etcd => ETCD,
            _ => self.conda_package().1,
        }
    }

    /// Any version will do, except that Helm 3 and 4 are different programs.
    fn is(self, candidate: &Path) -> bool {
        let major = match self {
            Self::Helm3 => "v3.",
            Self::Helm4 => "v4.",
            _ => return candidate.is_file(),
        };
        output_of(Command::new(candidate).args(["version", "--short"]), "")
            .is_ok_and(|version| version.starts_with(major))
    }

    fn release(self) -> Release {
        let os = env::consts::OS.replace("macos", "darwin");
        let arch = env::consts::ARCH.replace("x86_64", "amd64");
        let arch = arch.replace("aarch64", "arm64");
        let (name, version) = (self.name(), self.version());
        match self {
            Self::Etcd => {
                let folder =
                    format!("https://github.com/etcd-io/etcd/releases/download/v{version}");
                let stem = format!("etcd-v{version}-{os}-{arch}");
                Release {
                    url: format!("{folder}/{stem}.tar.gz"),
                    checksums_url: format!("{folder}/SHA256SUMS"),
                    member: Some(format!("{stem}/etcd")),
                }
            }
            Self::Helm3 | Self::Helm4 => {
                let url = format!("https://get.helm.sh/helm-v{version}-{os}-{arch}.tar.gz");
                Release {
                    checksums_url: format!("{url}.sha256sum"),
                    member: Some(format!("{os}-{arch}/helm")),
                    url,
                }
            }
            Self::ApiServer | Self::ControllerManager | Self::Kubectl => {
                let url = format!("https://dl.k8s.io/release/v{version}/bin/{os}/{arch}/{name}");
                Release {
                    checksums_url: format!("{url}.sha256"),
                    member: None,
                    url,
                }
            }
        }
    }
}

impl Installer {
    /// From `KUBEBUILDER_ASSETS`, `PATH`, `OPGEN_CACHE_DIR` and `OPGEN_DOWNLOAD_MIRROR`.
    pub fn from_env() -> Result<Self> {
        let folder = |variable| env::var_os(variable).map(PathBuf::from);
        let path = env::var_os("PATH").unwrap_or_default();
        let user_cache = folder("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
        let cache = folder("OPGEN_CACHE_DIR").or_else(|| Some(user_cache?.join("opgen")));
        let assets = folder("KUBEBUILDER_ASSETS").into_iter();
        Ok(Self {
            search_path: assets.chain(env::split_paths(&path)).collect(),
            cache: cache.context("there is no home folder; set OPGEN_CACHE_DIR")?,
            mirror: env::var("OPGEN_DOWNLOAD_MIRROR").ok(),
        })
    }

    /// Takes `program` from the search path, else the cache, else conda-forge, else its makers.
    pub fn provide(&self, program: Program) -> Result<PathBuf> {
        let name = program.name();
        if let Some(found) = self.candidates(name).find(|path| program.is(path)) {
            return Ok(found);
        }
        fs::create_dir_all(&self.cache)
            .with_context(|| format!("cannot create {}", self.cache.display()))?;
        let lock = File::create(self.cache.join("lock"))?;
        lock.lock()?;

        let (package, version) = program.conda_package();
        let prefix = self.cache.join(format!("conda-{package}-{version}"));
        let downloaded = self.cache.join(format!("{name}-{}", program.version()));
        let complete = prefix.join("complete");
        if downloaded.is_file() {
            return Ok(downloaded);
        }
        if !complete.is_file() {
            eprintln!("installing {name} into {}", self.cache.display());
            if let Err(conda) = self.conda_install(&format!("{package}={version}"), &prefix) {
                return match self.download(program, &downloaded) {
                    Ok(()) => Ok(downloaded),
                    Err(official) => bail!(
                        "cannot install {name}.\nFrom conda-forge: {conda:#}\n\
                         From its makers: {official:#}\n\
                         Put it on PATH or in the folder that KUBEBUILDER_ASSETS names, \
                         or install micromamba."
                    ),
                };
            }
            File::create(complete)?;
        }
        Ok(prefix.join("bin").join(name))
    }

    fn candidates<'a>(&'a self, name: &'a str) -> impl Iterator<Item = PathBuf> + 'a {
        let paths = self.search_path.iter().map(move |it| it.join(name));
        paths.filter(|path| path.is_file())
    }

    fn conda_install(&self, package: &str, prefix: &Path) -> Result<()> {
        let mut tools = ["micromamba", "mamba", "conda"].into_iter();
        let tool = tools.find_map(|tool| self.candidates(tool).next());
        let mut create = Command::new(tool.context("found no micromamba, mamba or conda")?);
        if prefix.exists() {
            fs::remove_dir_all(prefix)?;
        }
        create.args(["create", "--yes", "--override-channels"]);
        create.args(["--channel", "conda-forge", package, "--prefix"]);
        with_progress(create.arg(prefix), "--quiet")
    }

    fn download(&self, program: Program, destination: &Path) -> Result<()> {
        let release = program.release();
        let work = tempfile::tempdir_in(&self.cache)?;
        let mut file = self.fetch(&release.url, &work.path().join("download"))?;
        let checksums = self.fetch(&release.checksums_url, &work.path().join("checksums"))?;

        let actual = hex(digest(&SHA256, &fs::read(&file)?).as_ref());
        let vouches = |line: &str| {
            let mut words = line.split_whitespace();
            words.next() == Some(&actual) && words.next().is_none_or(|it| release.url.ends_with(it))
        };
        ensure!(
            fs::read_to_string(checksums)?.lines().any(vouches),
            "{} does not match its published checksum",
            release.url
        );
        if let Some(member) = release.member {
            let mut tar = Command::new("tar");
            tar.current_dir(work.path());
            output_of(tar.args(["-xzf", "download", &member]), "")?;
            file = work.path().join(member);
        }
        fs::set_permissions(&file, fs::Permissions::from_mode(0o755))?;
        Ok(fs::rename(file, destination)?)
    }

    fn fetch(&self, url: &str, destination: &Path) -> Result<PathBuf> {
        let mirrored = self
            .mirror
            .as_ref()
            .map(|it| url.replacen("https:/", it, 1));
        let mut curl = Command::new("curl");
        curl.args(["--fail", "--progress-bar", "--show-error", "--location"]);
        curl.args(["--connect-timeout", "20", "--output"]);
        curl.arg(destination)
            .arg(mirrored.as_deref().unwrap_or(url));
        with_progress(&mut curl, "--silent")?;
        Ok(destination.to_owned())
    }
}

/// On a terminal the program shows its own progress bar. Elsewhere it is run with `quiet`.
fn with_progress(command: &mut Command, quiet: &str) -> Result<()> {
    if !std::io::stderr().is_terminal() {
        return output_of(command.arg(quiet), "").map(drop);
    }
    let status = command.stdout(std::io::stderr()).status()?;
    ensure!(status.success(), "{:?} failed", command.get_program());
    Ok(())
}
