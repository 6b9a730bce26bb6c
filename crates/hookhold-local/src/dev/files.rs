//! The bucket and the vault, as files.

use std::fmt::Write as _;
use std::io::{self, Write as _};
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use bytes::Bytes;
use hookhold::host::{Bucket, Object, Unavailable, Vault, VaultAdmin};
use hookhold_core::secret::{Keyring, SecretId};
use hookhold_core::time::Timestamp;

use super::blocking;
use crate::memory::PAGE;

/// Every file's name ends so. A folder's cannot, since dots are escaped.
const SUFFIX: &str = ".data";
/// Escaping can triple a name, and file systems take 255 bytes.
const LONGEST_PART: usize = 200;
/// Ends a folder's name where one long part of a name goes on inside it.
const CONTINUED: char = '+';

pub(super) fn create_private_folder(path: &Path) -> io::Result<()> {
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// A reader finds all of `bytes` or the old file, and only its owner can read it.
pub(super) fn write_whole(file: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = file.parent().unwrap_or(file);
    create_private_folder(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(bytes)?;
    draft.as_file().sync_all()?;
    draft.persist(file)?;
    Ok(())
}

/// A name as a relative path that is the same on any file system, whatever it makes of letter case,
/// dots and device names.
fn path_of(name: &str) -> String {
    let (mut path, mut part_began) = (String::from("_"), 0);
    for byte in name.bytes() {
        if byte == b'/' || path.len() - part_began >= LONGEST_PART {
            path.extend((byte != b'/').then_some(CONTINUED));
            part_began = path.len();
            path.push_str("/_");
        }
        match byte {
            b'/' => {}
            b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_' => path.push(byte.into()),
            _ => write!(path, "%{byte:02x}").expect("a string takes any text"),
        }
    }
    path + SUFFIX
}

/// Files by name, under one folder.
#[derive(Clone)]
struct Shelf(PathBuf);

impl Shelf {
    async fn with<T: Send + 'static>(
        &self,
        name: &str,
        work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    ) -> Result<Option<T>, Unavailable> {
        let file = self.0.join(path_of(name));
        match blocking(move || work(&file)).await {
            Ok(result) => Ok(Some(result)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(self.failed(&error)),
        }
    }

    fn failed(&self, error: &io::Error) -> Unavailable {
        Unavailable::during(&self.0.display().to_string(), error)
    }

    async fn put(&self, name: &str, bytes: Bytes) -> Result<(), Unavailable> {
        let file = self.0.join(path_of(name));
        blocking(move || write_whole(&file, &bytes)).await.map_err(|error| self.failed(&error))
    }

    async fn get(&self, name: &str) -> Result<Option<Vec<u8>>, Unavailable> {
        self.with(name, |file| std::fs::read(file)).await
    }

    async fn delete(&self, name: &str) -> Result<(), Unavailable> {
        let remove = |file: &Path| {
            std::fs::remove_file(file)?;
            // It fails if the folder holds more, and then the folder is needed.
            let _ = file.parent().map(std::fs::remove_dir);
            Ok(())
        };
        self.with(name, remove).await.map(drop)
    }

    /// Those whose names begin with `prefix`, in order.
    async fn list(&self, prefix: &str) -> Result<Vec<Object>, Unavailable> {
        let (root, prefix) = (self.0.clone(), prefix.to_owned());
        let found = blocking(move || {
            let mut objects = Vec::new();
            walk(&root, "", &prefix, &mut objects)?;
            objects.sort_by(|one, other| one.name.cmp(&other.name));
            Ok(objects)
        });
        found.await.map_err(|error| self.failed(&error))
    }
}

/// `begun` is the start of the names in `folder`.
fn walk(folder: &Path, begun: &str, prefix: &str, objects: &mut Vec<Object>) -> io::Result<()> {
    let entries = match std::fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        entries => entries?,
    };
    for entry in entries {
        let entry = entry?;
        let file_name = entry.file_name();
        let Some(part) = file_name.to_str().and_then(|part| part.strip_prefix('_')) else {
            continue;
        };
        let extended = |part, end| {
            format!(
                "{begun}{}{end}",
                percent_encoding::percent_decode_str(part).decode_utf8_lossy()
            )
        };
        if let Some(last) = part.strip_suffix(SUFFIX) {
            let name = extended(last, "");
            if name.starts_with(prefix) {
                objects.push(Object { name, written: entry.metadata()?.modified()?.into() });
            }
        } else if entry.file_type()?.is_dir() {
            let begun = part
                .strip_suffix(CONTINUED)
                .map_or_else(|| extended(part, "/"), |start| extended(start, ""));
            if begun.starts_with(prefix) || prefix.starts_with(&begun) {
                walk(&entry.path(), &begun, prefix, objects)?;
            }
        }
    }
    Ok(())
}

pub(super) struct FolderBucket(Shelf);

impl FolderBucket {
    pub fn new(data: &Path) -> Self {
        Self(Shelf(data.join("bucket")))
    }
}

#[async_trait]
impl Bucket for FolderBucket {
    fn name(&self) -> &str {
        "hookhold-local"
    }

    async fn put(&self, object: &str, bytes: Bytes) -> Result<(), Unavailable> {
        self.0.put(object, bytes).await
    }

    async fn get(&self, object: &str) -> Result<Option<Bytes>, Unavailable> {
        Ok(self.0.get(object).await?.map(Bytes::from))
    }

    async fn delete(&self, object: &str) -> Result<(), Unavailable> {
        self.0.delete(object).await
    }

    async fn list(&self, prefix: &str, after: &str) -> Result<Vec<Object>, Unavailable> {
        Ok(self
            .0
            .list(prefix)
            .await?
            .into_iter()
            .filter(|object| *object.name > *after)
            .take(PAGE)
            .collect())
    }
}

pub(super) struct FolderVault(Shelf);

impl FolderVault {
    pub fn new(data: &Path) -> Self {
        Self(Shelf(data.join("secrets")))
    }
}

#[async_trait]
impl Vault for FolderVault {
    async fn get(&self, id: &SecretId) -> Result<Option<Keyring>, Unavailable> {
        let stored = self.0.get(&id.path()).await?;
        Ok(stored.and_then(|bytes| Keyring::from_stored(&String::from_utf8_lossy(&bytes)).ok()))
    }
}

#[async_trait]
impl VaultAdmin for FolderVault {
    async fn put(&self, id: &SecretId, keyring: &Keyring) -> Result<(), Unavailable> {
        self.0.put(&id.path(), keyring.to_stored().into()).await
    }

    async fn delete(&self, id: &SecretId) -> Result<(), Unavailable> {
        self.0.delete(&id.path()).await
    }

    async fn list(&self) -> Result<Vec<(SecretId, Timestamp)>, Unavailable> {
        let files = self.0.list("").await?.into_iter();
        Ok(files
            .filter_map(|file| Some((SecretId::from_path(&file.name)?, file.written)))
            .collect())
    }
}

#[cfg(test)]
mod tests {
    use hookhold_core::secret::Secret;

    use super::*;

    #[tokio::test]
    async fn any_name_stays_in_the_folder_and_comes_back() {
        let data = tempfile::tempdir().unwrap();
        let bucket = FolderBucket::new(data.path());
        let long = format!("b/{}/1", "A:".repeat(200));
        let mut names =
            ["b/../../x", "b/Evt:1", "b/evt:1", "b/evt:1/2", "b/con", "b//%41+.data", &long];
        names.sort_unstable();
        for name in names {
            assert!(
                path_of(name)
                    .split('/')
                    .all(|part| part.len() < 255 && part == part.to_lowercase())
            );
            bucket.put(name, name.to_owned().into()).await.unwrap();
        }

        let listed = bucket.list("b/", "").await.unwrap();
        assert_eq!(listed.iter().map(|object| &object.name).collect::<Vec<_>>(), names);
        assert_eq!(bucket.list("b/evt", "b/evt:1").await.unwrap().len(), 1);
        for name in names {
            assert_eq!(bucket.get(name).await.unwrap().unwrap(), name);
            bucket.delete(name).await.unwrap();
            assert_eq!(bucket.get(name).await.unwrap(), None);
        }
    }

    #[cfg(unix)]
    #[tokio::test]
    async fn only_the_owner_can_read_a_secret() {
        use std::os::unix::fs::PermissionsExt as _;
        let data = tempfile::tempdir().unwrap();
        let (vault, id) =
            (FolderVault::new(data.path()), SecretId::of_source("shop", Some("acme")));
        let keyring = Keyring::from(Secret::new("made-up").unwrap());

        vault.put(&id, &keyring).await.unwrap();

        assert_eq!(vault.get(&id).await.unwrap(), Some(keyring));
        assert_eq!(vault.list().await.unwrap()[0].0, id);
        let file = data.path().join("secrets").join(path_of(&id.path()));
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
}
