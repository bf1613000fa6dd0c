//! What `Store::check` tests on a file store.

use std::{fs, path::Path};

use crate::store::Finding;

pub(super) fn run(root: &Path) -> Vec<Finding> {
    let Some(existing) = root.ancestors().find_map(|folder| folder.canonicalize().ok()) else {
        return vec![Finding::danger("privileges", "no part of the store's path can be opened")];
    };
    let mut findings = vec![file_system(&existing)];
    if !root.exists() {
        findings.push(Finding::warning("tables", "the folder does not exist yet; check the path"));
    }
    #[cfg(unix)]
    findings.push(owners(root));
    findings
}

fn file_system(folder: &Path) -> Finding {
    // A line has the device, the mount point and the type. Of two on one point, the last counts.
    let mounts = fs::read_to_string("/proc/self/mounts").unwrap_or_default();
    let holds_folder = |line| {
        let mut fields = str::split(line, ' ').skip(1);
        let point = fields.next()?.replace("\\040", " ");
        let kind = fields.next()?;
        folder.starts_with(&point).then_some((point.len(), kind))
    };
    let kind = mounts.lines().filter_map(holds_folder).max_by_key(|&(len, _)| len);
    match kind.map(|(_, kind)| kind) {
        Some(kind @ ("tmpfs" | "ramfs")) => Finding::danger(
            "durability",
            format_args!("the folder is on {kind}, which a reboot empties; move it to a disk"),
        ),
        Some(kind @ ("nfs" | "nfs4" | "cifs" | "smb3" | "9p")) => Finding::danger(
            "durability",
            format_args!(
                "the folder is on {kind}, where locks and reads may be stale; use a local disk or a server"
            ),
        ),
        Some("overlay") => Finding::warning(
            "durability",
            "the folder is in a container's own layer, which ends with it; put it on a volume",
        ),
        Some(kind) => Finding::ok("durability", format_args!("the folder is on {kind}")),
        None => Finding::warning(
            "durability",
            "the file system is not known; it must be local, and honour fsync",
        ),
    }
}

/// A store that root has copied or restored may have folders that its own user cannot write to.
#[cfg(unix)]
fn owners(root: &Path) -> Finding {
    use std::os::unix::fs::MetadataExt;

    let owner = fs::metadata(root).map(|root| root.uid()).ok();
    let is_foreign = |entry: &fs::DirEntry| {
        let only_its_owner_writes =
            |it: fs::Metadata| Some(it.uid()) != owner && it.mode() & 0o022 == 0;
        entry.file_name().as_encoded_bytes().starts_with(b"ns-")
            && entry.metadata().is_ok_and(only_its_owner_writes)
    };
    match fs::read_dir(root).into_iter().flatten().flatten().find(is_foreign) {
        Some(entry) => Finding::danger(
            "privileges",
            format_args!(
                "{} has another owner than the store's folder; mend it with chown -R",
                entry.path().display()
            ),
        ),
        None => Finding::ok("privileges", "the folder's owner can write to every namespace"),
    }
}
