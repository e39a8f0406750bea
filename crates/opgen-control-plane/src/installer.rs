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

use super::{
    Curable,
    process::{hex, output_of},
    programs::{KUBERNETES, Platform, Program},
};

const VERSION_VARIABLE: &str = "OPGEN_KUBERNETES_VERSION";

/// Where to look for programs, and where to get them.
pub struct Installer {
    /// Folders that are searched first.
    pub search_path: Vec<PathBuf>,
    /// Where installed programs are kept.
    pub cache: PathBuf,
    /// Replaces the `https:/` of each official download's address.
    pub mirror: Option<String>,
    /// The version of Kubernetes that the author has chosen, as in 1.35.2.
    pub kubernetes: Option<String>,
    /// What to download for.
    pub platform: Platform,
}

impl Program {
    /// The program's path, after installing it if need be.
    pub fn path(self) -> Result<PathBuf> {
        Installer::from_env()?.provide(self)
    }
}

impl Installer {
    /// From `KUBEBUILDER_ASSETS`, `PATH`, `OPGEN_CACHE_DIR`, `OPGEN_DOWNLOAD_MIRROR` and
    /// `OPGEN_KUBERNETES_VERSION`.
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
            kubernetes: chosen_version(&env::var(VERSION_VARIABLE).unwrap_or_default())?,
            platform: Platform::current(),
        })
    }

    /// Takes `program` from the search path, else the cache, else conda-forge, else its makers.
    pub fn provide(&self, program: Program) -> Result<PathBuf> {
        let name = program.name();
        if let Some(found) = self
            .candidates(name)
            .find(|candidate| self.is(program, candidate))
        {
            return Ok(found);
        }
        fs::create_dir_all(&self.cache)
            .with_context(|| format!("cannot create {}", self.cache.display()))?;
        let lock = File::create(self.cache.join("lock"))?;
        lock.lock()?;

        let chosen = self.kubernetes.as_deref();
        let version = program.version(chosen);
        let (package, relation, conda_version) = program.conda_package(chosen);
        let up_to = if relation == "=" { "" } else { "up-to-" };
        let prefix = self
            .cache
            .join(format!("conda-{package}-{up_to}{conda_version}"));
        let downloaded = self.cache.join(format!("{name}-{version}"));
        let complete = prefix.join("complete");
        if downloaded.is_file() {
            return Ok(downloaded);
        }
        if !complete.is_file() {
            eprintln!("installing {name} into {}", self.cache.display());
            let wanted = format!("{package}{relation}{conda_version}");
            if let Err(conda) = self.conda_install(&wanted, &prefix) {
                return match self.download(program, version, &downloaded) {
                    Ok(()) => Ok(downloaded),
                    Err(official) => bail!(
                        "cannot install {name} {version}.\nFrom conda-forge: {conda:#}\n\
                         From its makers: {official:#}\n\
                         Put it on PATH or in the folder that KUBEBUILDER_ASSETS names, \
                         or install micromamba (on a Mac, `brew install micromamba`)."
                    ),
                };
            }
            File::create(complete)?;
        }
        Ok(prefix.join("bin").join(name))
    }

    /// Any version will do unless one was chosen, but Helm 3 and 4 are different programs.
    fn is(&self, program: Program, candidate: &Path) -> bool {
        let says = |arguments: &[&str]| {
            output_of(Command::new(candidate).args(arguments), "").unwrap_or_default()
        };
        match (program, &self.kubernetes) {
            (Program::Helm3, _) => says(&["version", "--short"]).starts_with("v3."),
            (Program::Helm4, _) => says(&["version", "--short"]).starts_with("v4."),
            (_, Some(chosen)) if program.is_kubernetes_server() => says(&["--version"])
                .split([' ', '-', '+', '\n'])
                .any(|word| word.strip_prefix('v') == Some(chosen)),
            _ => true,
        }
    }

    fn candidates<'a>(&'a self, name: &'a str) -> impl Iterator<Item = PathBuf> + 'a {
        let paths = self.search_path.iter().map(move |folder| folder.join(name));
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

    fn download(&self, program: Program, version: &str, destination: &Path) -> Result<()> {
        let release = program.release(version, self.platform)?;
        let work = tempfile::tempdir_in(&self.cache)?;
        let mut file = self.fetch(&release.url, &work.path().join("download"))?;
        let checksums = self.fetch(&release.checksums_url, &work.path().join("checksums"))?;

        let actual = hex(digest(&SHA256, &fs::read(&file)?).as_ref());
        let vouches = |line: &str| {
            let mut words = line.split_whitespace();
            words.next() == Some(&actual)
                && words.next().is_none_or(|file| release.url.ends_with(file))
        };
        ensure!(
            fs::read_to_string(checksums)?.lines().any(vouches),
            "{} does not match its published checksum",
            release.url
        );
        if let Some(member) = release.member {
            let (unpacker, flags) = if release.url.ends_with(".zip") {
                ("unzip", "-q")
            } else {
                ("tar", "-xzf")
            };
            let mut unpack = Command::new(unpacker);
            unpack.current_dir(work.path());
            output_of(unpack.args([flags, "download", &member]), "")?;
            file = work.path().join(member);
        }
        fs::set_permissions(&file, fs::Permissions::from_mode(0o755))?;
        Ok(fs::rename(file, destination)?)
    }

    fn fetch(&self, url: &str, destination: &Path) -> Result<PathBuf> {
        let mirrored = self
            .mirror
            .as_ref()
            .map(|mirror| url.replacen("https:/", mirror, 1));
        let mut curl = Command::new("curl");
        curl.args(["--fail", "--progress-bar", "--show-error", "--location"]);
        curl.args(["--connect-timeout", "20", "--output"]);
        curl.arg(destination)
            .arg(mirrored.as_deref().unwrap_or(url));
        with_progress(&mut curl, "--silent")?;
        Ok(destination.to_owned())
    }
}

fn chosen_version(text: &str) -> Result<Option<String>> {
    let version = text.trim().trim_start_matches('v');
    let numbers: Result<Vec<u16>, _> = version.split('.').map(str::parse).collect();
    ensure!(
        version.is_empty() || numbers.is_ok_and(|numbers| numbers.len() == 3),
        Curable::new(
            format!("{VERSION_VARIABLE} is {text:?}, which is no release of Kubernetes"),
            format!("give all three numbers, as in {KUBERNETES}")
        )
    );
    Ok(Some(version.to_owned()).filter(|version| !version.is_empty()))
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

#[cfg(test)]
mod tests {
    #[test]
    fn a_chosen_version_is_whole() {
        let chosen = |text| super::chosen_version(text).ok();
        assert_eq!(chosen(""), Some(None));
        assert_eq!(chosen("v1.35.2"), Some(Some("1.35.2".to_owned())));
        assert_eq!(
            ["1.35", "latest", "1.35.2/.."].map(chosen),
            [None, None, None]
        );
    }
}
