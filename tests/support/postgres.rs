//! A real PostgreSQL on loopback, which asks for passwords.

use std::{
    fs::{self, File},
    os::unix::fs::MetadataExt,
    path::PathBuf,
    process::Command,
    sync::LazyLock,
};

use super::{
    Outcome,
    local::{Installer, Process, ScratchDir, free_port, output_of},
    until,
};

pub const ADMIN: &str = "administrator";
pub const ADMIN_PASSWORD: &str = "the admin's password";
pub const VERSION: &str = "18.6";

/// conda-forge's build, beside the programs of the control plane.
static PROGRAMS: LazyLock<PathBuf> = LazyLock::new(|| {
    let cache = Installer::from_env().unwrap().cache;
    let prefix = cache.join(format!("conda-postgresql-{VERSION}"));
    fs::create_dir_all(&cache).unwrap();
    let lock = File::create(cache.join("lock")).unwrap();
    lock.lock().unwrap();
    if !prefix.join("complete").exists() {
        let _ = fs::remove_dir_all(&prefix);
        let mut create = Command::new("micromamba");
        create.args(["create", "--yes", "--quiet", "--override-channels"]);
        create.args(["--channel", "conda-forge", &format!("postgresql={VERSION}")]);
        output_of(create.arg("--prefix").arg(&prefix), "").unwrap();
        File::create(prefix.join("complete")).unwrap();
    }
    prefix.join("bin")
});

pub struct Postgres {
    pub port: u16,
    server: Option<Process>,
    folder: ScratchDir,
}

/// A session that holds a lock until [`Postgres::end_sessions`].
pub struct Lock {
    _session: Process,
}

impl Postgres {
    pub fn start() -> Self {
        let mut this = Self {
            port: free_port().unwrap(),
            server: None,
            folder: ScratchDir::new().unwrap(),
        };
        fs::write(this.folder.path().join("password"), ADMIN_PASSWORD).unwrap();
        let mut initdb = this.unprivileged("initdb");
        initdb.args(["--pgdata=data", "--no-sync", "--encoding=UTF8"]);
        initdb.args(["--auth=scram-sha-256", "--pwfile=password"]);
        Outcome::of(initdb.args(["--username", ADMIN])).ok();
        this.resume();
        this
    }

    pub fn resume(&mut self) {
        let mut server = self.unprivileged("postgres");
        server.args(["-D", "data", "-h", "127.0.0.1", "-k", "", "-F"]);
        server.args(["-p", &self.port.to_string(), "--log-statement=ddl"]);
        self.server = Some(Process::spawn(server, &self.log_file()).unwrap());
        let answer = || self.query(ADMIN, ADMIN_PASSWORD, "postgres", "SELECT 1");
        until(|| (answer().is_ok(), self.log()), |(answers, _)| *answers);
    }

    /// Not by a kill, which would leave its shared memory behind.
    pub fn stop(&mut self) {
        if let Some(mut server) = self.server.take() {
            let interrupt = format!("kill -s INT {}", server.id());
            Outcome::of(Command::new("sh").args(["-c", &interrupt]));
            until(|| server.exit_status(), Option::is_some);
        }
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.log_file()).unwrap()
    }

    /// As the administrator. Rows are lines, with `|` between their columns.
    #[track_caller]
    pub fn sql(&self, statements: &str) -> String {
        let rows = self.query(ADMIN, ADMIN_PASSWORD, "postgres", statements);
        rows.unwrap()
    }

    pub fn query(
        &self,
        user: &str,
        password: &str,
        database: &str,
        statements: &str,
    ) -> Result<String, String> {
        let rows = output_of(&mut self.psql(user, password, database), statements);
        rows.map(|it| it.trim_end().to_owned())
            .map_err(|it| it.to_string())
    }

    /// Their names in order, less those that every server has.
    pub fn databases(&self) -> Vec<String> {
        self.names("SELECT datname FROM pg_database WHERE oid >= 16384 ORDER BY 1")
    }

    pub fn roles(&self) -> Vec<String> {
        self.names("SELECT rolname FROM pg_roles WHERE oid >= 16384 ORDER BY 1")
    }

    /// Makes every `COMMENT` on a role or a database wait.
    pub fn lock_comments(&self) -> Lock {
        let mut session = self.psql(ADMIN, ADMIN_PASSWORD, "postgres");
        session.args(["-c", "BEGIN; LOCK pg_shdescription IN SHARE MODE"]);
        session.args(["-c", "SELECT pg_sleep(1000)"]);
        session.env("PGAPPNAME", "lock");
        let session = Process::spawn(session, &self.folder.path().join("lock.log"));
        until(|| self.sessions("lock", "PgSleep"), |it| *it == 1);
        Lock {
            _session: session.unwrap(),
        }
    }

    /// How many of an application's sessions have a wait event that is `LIKE` this one.
    pub fn sessions(&self, application: &str, waiting_for: &str) -> usize {
        let count = self.sql(&format!(
            "SELECT count(*) FROM pg_stat_activity WHERE application_name = '{application}'
             AND coalesce(wait_event, '') LIKE '{waiting_for}'"
        ));
        count.parse().unwrap()
    }

    pub fn end_sessions(&self, application: &str) {
        self.sql(&format!(
            "SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity
             WHERE application_name = '{application}'"
        ));
    }

    fn names(&self, query: &str) -> Vec<String> {
        self.sql(query).lines().map(str::to_owned).collect()
    }

    fn log_file(&self) -> PathBuf {
        self.folder.path().join("server.log")
    }

    /// The names go in variables, as psql would read an argument with `=` as a connection string.
    fn psql(&self, user: &str, password: &str, database: &str) -> Command {
        let mut psql = Command::new(PROGRAMS.join("psql"));
        psql.env_clear().envs([
            ("PGHOST", "127.0.0.1"),
            ("PGPORT", &self.port.to_string()),
            ("PGUSER", user),
            ("PGPASSWORD", password),
            ("PGDATABASE", database),
        ]);
        psql.args(["--no-psqlrc", "--quiet", "--no-align", "--tuples-only"]);
        psql.args(["--no-password", "--set=ON_ERROR_STOP=1"]);
        psql
    }

    /// PostgreSQL refuses to run as root, so root runs it in a user namespace.
    fn unprivileged(&self, program: &str) -> Command {
        let mut command = Command::new(PROGRAMS.join(program));
        if self.folder.path().metadata().unwrap().uid() == 0 {
            command = Command::new("unshare");
            command.args(["--user", "--map-user=65534"]);
            command.arg(PROGRAMS.join(program));
        }
        command.current_dir(self.folder.path()).env("LC_ALL", "C");
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.stop();
    }
}
