//! An etcd, a PostgreSQL or a PgBouncer of a test's own, which it may crash.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::time::Duration;

use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;
use tokio::time::timeout;

use super::{Session, Store, free_address, service, wait_until};

const NOBODY: u32 = 65_534;

/// A program with a directory. Dropping it stops it.
struct Server {
    command: Command,
    child: Option<Child>,
    /// The signal that ends it at once, with all its processes.
    fatal: Signal,
    directory: TempDir,
}

impl Server {
    fn new(mut command: Command, fatal: Signal, directory: TempDir) -> Self {
        let log = File::create(directory.path().join("log")).unwrap();
        command.current_dir(directory.path()).stdout(log.try_clone().unwrap()).stderr(log);
        Self { command, child: None, fatal, directory }
    }

    fn start(&mut self) {
        self.child = Some(self.command.spawn().unwrap());
    }

    fn assert_alive(&mut self) {
        let ended = self.child.as_mut().unwrap().try_wait().unwrap();
        if ended.is_some() {
            self.child = None;
            panic!(
                "{:?} ended: {:?}",
                self.command,
                std::fs::read_to_string(self.directory.path().join("log"))
            );
        }
    }

    fn crash(&mut self) {
        if let Some(mut child) = self.child.take() {
            _ = kill_process(Pid::from_child(&child), self.fatal);
            _ = child.wait();
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.crash();
    }
}

pub struct EtcdMember {
    pub address: String,
    server: Server,
}

impl EtcdMember {
    /// The members of a new cluster, not yet started.
    pub fn cluster(size: usize) -> Vec<Self> {
        let peers =
            Vec::from_iter((0..size).map(|n| (format!("m{n}"), format!("http://{}", free_address()))));
        let all = Vec::from_iter(peers.iter().map(|(name, url)| format!("{name}={url}"))).join(",");
        let member = |(name, peer_url): &(String, String)| {
            let (address, mut etcd) = (free_address(), Command::new("etcd"));
            let url = format!("http://{address}");
            etcd.env("ETCD_UNSUPPORTED_ARCH", "arm64")
                .args(["--name", name, "--data-dir", "data", "--initial-cluster", &all])
                .args(["--listen-client-urls", &url, "--advertise-client-urls", &url])
                .args(["--listen-peer-urls", peer_url, "--initial-advertise-peer-urls", peer_url]);
            Self { address, server: Server::new(etcd, Signal::KILL, tempfile::tempdir().unwrap()) }
        };
        peers.iter().map(member).collect()
    }

    /// Returns once it answers, which takes a quorum.
    pub async fn start(&mut self) {
        self.server.start();
        wait_until("etcd answers", async || {
            self.server.assert_alive();
            let read =
                async { etcd_client::Client::connect([&self.address], None).await?.get("k", None).await };
            timeout(Duration::from_secs(2), read).await.is_ok_and(|read| read.is_ok())
        })
        .await;
    }

    pub fn kill(&mut self) {
        self.server.crash();
    }

    pub fn wipe(&mut self) {
        self.kill();
        std::fs::remove_dir_all(self.server.directory.path().join("data")).unwrap();
    }
}

/// A server's program, to run in `directory`. PostgreSQL and PgBouncer refuse to run as root.
fn build_unprivileged_command(program: impl AsRef<OsStr>, directory: &Path) -> Command {
    let mut command = Command::new(program);
    if geteuid().is_root() {
        std::os::unix::fs::chown(directory, Some(NOBODY), None).unwrap();
        command.uid(NOBODY).gid(NOBODY);
    }
    command.current_dir(directory);
    command
}

fn build_postgres_command(program: &str, directory: &Path) -> Command {
    let path = Path::new(&service("TASSEL_TEST_PG_BIN")).join(program);
    let mut command = build_unprivileged_command(path, directory);
    command.args(["-D", "data"]);
    command
}

pub struct PostgresServer {
    pub address: String,
    pub url: String,
    server: Server,
}

impl PostgresServer {
    /// A new server, not yet started. It trusts the user `postgres`, and asks any other for a password.
    pub async fn create() -> Self {
        let server = Self::create_with(
            "initdb",
            "--username postgres --auth trust --encoding UTF8 --no-locale --no-sync",
        )
        .await;
        let rules =
            "host all,replication postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n";
        std::fs::write(server.server.directory.path().join("data/pg_hba.conf"), rules).unwrap();
        server
    }

    /// Starts a hot standby of this server.
    pub async fn start_standby(&self) -> Self {
        let arguments = format!("--dbname {} --checkpoint fast --no-sync --write-recovery-conf", self.url);
        let mut standby = Self::create_with("pg_basebackup", &arguments).await;
        standby.start().await;
        standby
    }

    /// The same, and commits wait for it from then on.
    pub async fn start_synchronous_standby(&self) -> Self {
        let standby = self.start_standby().await;
        self.configure("synchronous_standby_names", "*").await;
        let (session, query) = (self.open_session().await, "select sync_state from pg_stat_replication");
        wait_until("the standby is synchronous", async || session.rows(query).await == ["sync"]).await;
        standby
    }

    pub async fn promote(&self) {
        assert_eq!(self.open_session().await.rows("select pg_promote()").await, ["t"]);
    }

    /// Changes a setting for all sessions.
    pub async fn configure(&self, name: &str, value: &str) {
        let session = self.open_session().await;
        session.run(&format!("alter system set {name} = '{value}'")).await;
        session.run("select pg_reload_conf()").await;
        wait_until("the setting applies", async || session.rows(&format!("show {name}")).await == [value])
            .await;
    }

    pub async fn open_session(&self) -> Session {
        Store::Postgres(self.url.clone()).session().await
    }

    /// Lets `program` make the data directory.
    async fn create_with(program: &str, arguments: &str) -> Self {
        let (address, directory) = (free_address(), tempfile::tempdir().unwrap());
        let mut command = tokio::process::Command::from(build_postgres_command(program, directory.path()));
        let output = command.args(arguments.split(' ')).output().await.unwrap();
        assert!(output.status.success(), "{output:?}");
        let (host, port) = address.split_once(':').unwrap();
        let mut postgres = build_postgres_command("postgres", directory.path());
        postgres.args(["-h", host, "-p", port, "-k", ""]);
        let server = Server::new(postgres, Signal::QUIT, directory);
        Self { url: format!("postgres://postgres@{address}/postgres"), address, server }
    }

    /// Returns once it takes connections.
    pub async fn start(&mut self) {
        self.server.start();
        wait_until("PostgreSQL answers", async || {
            self.server.assert_alive();
            tokio_postgres::connect(&self.url, tokio_postgres::NoTls).await.is_ok()
        })
        .await;
    }

    /// Its processes end without writing anything more, and the next start must replay the log.
    pub fn crash(&mut self) {
        self.server.crash();
    }
}

pub struct PgBouncer {
    pub url: String,
    _server: Server,
}

impl PgBouncer {
    /// Pools the database at `url` in session mode, which every version supports with prepared statements. It keeps
    /// a session's settings between clients, as transaction mode does.
    pub async fn start(url: &str, connect_query: &str, extra_settings: &str) -> Self {
        let (address, directory) = (free_address(), tempfile::tempdir().unwrap());
        let config: tokio_postgres::Config = url.parse().unwrap();
        let (database, server_port) = (config.get_dbname().unwrap(), config.get_ports()[0]);
        let (host, port) = address.split_once(':').unwrap();
        let settings = format!(
            "[databases]\n{database} = host={host} port={server_port} user=postgres connect_query='{connect_query}'\n\
             [pgbouncer]\nlisten_addr = {host}\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n\
             default_pool_size = 60\nserver_reset_query =\n{extra_settings}\n"
        );
        std::fs::write(directory.path().join("pgbouncer.ini"), settings).unwrap();
        let mut command = build_unprivileged_command("pgbouncer", directory.path());
        command.arg("pgbouncer.ini");
        let mut server = Server::new(command, Signal::KILL, directory);
        server.start();
        wait_until("PgBouncer listens", async || {
            server.assert_alive();
            tokio::net::TcpStream::connect(&address).await.is_ok()
        })
        .await;
        Self { url: format!("postgres://postgres@{address}/{database}"), _server: server }
    }
}
