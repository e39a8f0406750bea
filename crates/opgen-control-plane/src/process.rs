//! Processes and folders that do not outlive this process, even if it is killed.

use std::{
    ffi::OsStr,
    fs::File,
    io::{Read, Seek, SeekFrom, Write},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use anyhow::{Context, Result, anyhow, ensure};
use ring::rand::{SystemRandom, generate};

/// A shell that acts when its standard input closes, which the kernel does however we end.
struct Watchdog(Child);

impl Watchdog {
    fn new(action: &str, argument: &OsStr) -> Result<Self> {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("read _; {action}"), "watchdog"]);
        // Its own group, so that Ctrl-C does not end it before it has acted.
        shell.arg(argument).process_group(0).stdin(Stdio::piped());
        shell.stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self(shell.spawn().context("cannot start sh")?))
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Ends a child process and its own children if this process ends first. The child stays in this process's
/// group, and so keeps the terminal.
pub struct Tether {
    _watchdog: Watchdog,
}

impl Tether {
    /// Drop it as soon as `child` has been waited for, as its id is then free.
    pub fn new(child: &Child) -> Result<Self> {
        // It is stopped first, so that it starts nothing more.
        let end = r#"kill -s STOP "$1" && { pkill -P "$1"; kill "$1"; kill -s CONT "$1"; }"#;
        let _watchdog = Watchdog::new(end, child.id().to_string().as_ref())?;
        Ok(Self { _watchdog })
    }
}

/// A program that runs until this is dropped, with its output in a file.
pub struct Process {
    child: Child,
    log: PathBuf,
    watchdog: Option<Watchdog>,
}

impl Process {
    /// Starts `command`, appending what it prints to `log`.
    pub fn spawn(mut command: Command, log: &Path) -> Result<Self> {
        let file = File::options().create(true).append(true).open(log)?;
        command.stdin(Stdio::null()).process_group(0);
        let child = command.stdout(file.try_clone()?).stderr(file).spawn();
        let child = child.with_context(|| format!("cannot start {:?}", command.get_program()))?;
        let group = format!("-{}", child.id());
        let mut process = Self {
            child,
            log: log.to_owned(),
            watchdog: None,
        };
        process.watchdog = Some(Watchdog::new("kill -s KILL -- \"$1\"", group.as_ref())?);
        Ok(process)
    }

    /// The process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// How it ended, if it has.
    pub fn exit_status(&mut self) -> Option<std::process::ExitStatus> {
        let status = self.child.try_wait().ok().flatten()?;
        // Its id may now be given to another process.
        self.watchdog = None;
        Some(status)
    }

    /// All that it has printed.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&self.log_from(0)).into_owned()
    }

    /// What it has printed after the first `offset` bytes.
    pub fn log_from(&self, offset: u64) -> Vec<u8> {
        let mut bytes = Vec::new();
        let _ = File::open(&self.log).and_then(|mut file| {
            file.seek(SeekFrom::Start(offset))?;
            file.read_to_end(&mut bytes)
        });
        bytes
    }

    /// The last lines that it printed, without the frames of a backtrace, which would hide its cause.
    pub fn log_tail(&self, count: usize) -> String {
        let log = self.log();
        let is_frame = |line: &str| {
            let first = line.split_whitespace().next().unwrap_or_default();
            let is_number = first
                .strip_suffix(':')
                .is_some_and(|digits| digits.parse::<u16>().is_ok());
            line.starts_with(' ') && (is_number || first == "at")
        };
        let lines: Vec<&str> = log.lines().filter(|line| !is_frame(line)).collect();
        lines[lines.len().saturating_sub(count)..].join("\n")
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Some(mut watchdog) = self.watchdog.take() {
            drop(watchdog.0.stdin.take());
            let _ = watchdog.0.wait();
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A private temporary folder.
pub struct ScratchDir {
    folder: tempfile::TempDir,
    _watchdog: Watchdog,
}

impl ScratchDir {
    /// Creates it.
    pub fn new() -> Result<Self> {
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let mut builder = tempfile::Builder::new();
        let folder = builder.prefix("opgen-").permissions(private).tempdir()?;
        // The pause lets the other watchdogs end whatever still writes here.
        let watchdog = Watchdog::new("sleep 1; rm -rf \"$1\"", folder.path().as_os_str())?;
        Ok(Self {
            folder,
            _watchdog: watchdog,
        })
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// Runs `command` with `input`, and returns its output or an error with what it complained of.
pub fn output_of(command: &mut Command, input: &str) -> Result<String> {
    let mut stdin = tempfile::tempfile()?;
    stdin.write_all(input.as_bytes())?;
    stdin.rewind()?;
    let output = command.stdin(stdin).output();
    let output = output.with_context(|| format!("cannot run {:?}", command.get_program()))?;
    let stdout = &output.stdout;
    let stderr = &output.stderr;
    let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8_lossy(bytes));
    ensure!(
        output.status.success(),
        "{command:?} failed:\n{stdout}{stderr}"
    );
    Ok(stdout.into_owned())
}

/// `prefix`, a dash and 80 random bits.
pub fn unique_name(prefix: &str) -> Result<String> {
    let random = generate::<[u8; 16]>(&SystemRandom::new());
    let random = random.map_err(|_| anyhow!("the system has no randomness"))?;
    Ok(format!("{prefix}-{}", hex(&random.expose()[..10])))
}

pub(super) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
