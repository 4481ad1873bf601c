use tempfile::TempDir;

use super::Command;

pub const ROLES: [&str; 5] = ["admin", "client", "worker", "viewer", "node"];
/// Every token and password of the tests has this in it.
pub const SECRET: &str = "s3cret-0123456789";

/// The token of a role. Its name is `the-ROLE`.
pub fn token(role: &str) -> String {
    format!("{SECRET}-{role}")
}

impl Command {
    /// Gives a node one token of each role.
    pub fn with_tokens(self) -> Self {
        let lines = ROLES.map(|role| format!("{role} the-{role} {}\n", token(role)));
        self.file("tokens", &lines.concat()).args(["--tokens-file", "tokens"])
    }
}

/// Files `NAME.crt` and `NAME.key`. The authority `ca` signs `local` for 127.0.0.1, `node` for that and
/// `peers.test`, and `client`. `stranger` signs itself.
pub struct Certificates(TempDir);

impl Certificates {
    pub fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let signed = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE";
        for (name, options) in [
            ("ca", String::new()),
            ("stranger", String::new()),
            ("client", signed.to_owned()),
            ("local", format!("{signed} -addext subjectAltName=IP:127.0.0.1")),
            ("node", format!("{signed} -addext subjectAltName=IP:127.0.0.1,DNS:peers.test")),
        ] {
            let key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
            let arguments =
                format!("req -x509 {key} -subj /CN={name} -keyout {name}.key -out {name}.crt {options}");
            let mut openssl = std::process::Command::new("openssl");
            let made = openssl.args(arguments.split_whitespace()).current_dir(&directory).output().unwrap();
            assert!(made.status.success(), "{made:?}");
        }
        Self(directory)
    }

    pub fn path(&self, file: &str) -> String {
        self.0.path().join(file).display().to_string()
    }

    /// `PREFIXcert NAME.crt PREFIXkey NAME.key`, for a prefix such as `--tls-`.
    pub fn pair(&self, prefix: &str, name: &str) -> [String; 4] {
        let file = |extension| self.path(&format!("{name}.{extension}"));
        [format!("{prefix}cert"), file("crt"), format!("{prefix}key"), file("key")]
    }
}
