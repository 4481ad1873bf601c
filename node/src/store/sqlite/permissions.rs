//! Keeps the store's files from the host's other users: they hold every payload.

use std::io;
use std::path::Path;

/// SQLite gives the log and its index the mode of the database, when it creates them.
const FILE_NAMES: [&str; 4] = ["tassel.db", "tassel.db-wal", "tassel.db-shm", "tassel.lock"];

/// Creates what is missing of the directory, the database and the lock, for their owner alone. Files that all users
/// can access are restricted likewise. Any other mode is the operator's choice, such as access for a group.
#[cfg(unix)]
pub fn create_private_files(directory: &Path) -> io::Result<()> {
    use std::fs::{self, DirBuilder, File, Permissions};
    use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};

    DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
    for name in FILE_NAMES {
        let path = directory.join(name);
        match fs::metadata(&path) {
            Ok(metadata) if metadata.permissions().mode() & 0o007 != 0 => {
                if let Err(error) = fs::set_permissions(&path, Permissions::from_mode(0o600)) {
                    tracing::warn!(path = %path.display(), %error, "all users can access a file that this one does not own");
                }
            }
            Err(_) if !name.contains('-') => {
                _ = File::options().append(true).create(true).mode(0o600).open(&path)?
            }
            _ => {}
        }
    }
    Ok(())
}

#[cfg(not(unix))]
pub fn create_private_files(directory: &Path) -> io::Result<()> {
    std::fs::create_dir_all(directory)
}
