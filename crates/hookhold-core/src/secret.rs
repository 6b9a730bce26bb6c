//! Secrets, and where each is kept.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A secret's text. It has no `Display`, and `Debug` hides it.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Secret(String);

/// An empty key is one that anybody can sign with.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the secret is empty")]
pub struct EmptySecret;

impl Secret {
    /// Drops the BOM, spaces and line ends that pasting and editors add.
    pub fn new(text: &str) -> Result<Self, EmptySecret> {
        match text.trim_start_matches('\u{feff}').trim() {
            "" => Err(EmptySecret),
            text => Ok(Self(text.to_owned())),
        }
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Secret {
    type Error = EmptySecret;

    fn try_from(text: String) -> Result<Self, EmptySecret> {
        Self::new(&text)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

/// The secrets that hold for one name. During a rotation there are two.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Keyring {
    pub current: Secret,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previous: Option<Secret>,
}

impl Keyring {
    /// Reads the stored form: the JSON of this type, or a bare secret put there by another tool.
    pub fn from_stored(text: &str) -> Result<Self, EmptySecret> {
        #[derive(Deserialize)]
        struct Stored {
            current: String,
            previous: Option<String>,
        }
        let whole = Secret::new(text)?;
        match serde_json::from_str::<Stored>(whole.expose()) {
            Ok(stored) => Ok(Self {
                current: Secret::new(&stored.current)?,
                previous: stored.previous.and_then(|text| Secret::new(&text).ok()),
            }),
            Err(_) => Ok(whole.into()),
        }
    }

    pub fn to_stored(&self) -> String {
        serde_json::json!(self).to_string()
    }

    /// The current secret first.
    pub fn iter(&self) -> impl Iterator<Item = &Secret> {
        std::iter::once(&self.current).chain(&self.previous)
    }
}

impl From<Secret> for Keyring {
    fn from(current: Secret) -> Self {
        Self { current, previous: None }
    }
}

/// What a secret belongs to. Each function's role can read one kind only.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Owner {
    Source,
    Handler,
    Destination,
}

impl Owner {
    pub const ALL: [Self; 3] = [Self::Source, Self::Handler, Self::Destination];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Source => "source",
            Self::Handler => "handler",
            Self::Destination => "destination",
        }
    }
}

/// Names one [`Keyring`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SecretId {
    pub owner: Owner,
    pub name: String,
    pub tenant: Option<String>,
}

impl SecretId {
    pub fn new(owner: Owner, name: &str) -> Self {
        Self { owner, name: name.to_owned(), tenant: None }
    }

    pub fn of_source(source: &str, tenant: Option<&str>) -> Self {
        Self { tenant: tenant.map(str::to_owned), ..Self::new(Owner::Source, source) }
    }

    /// `source/stripe` or `source/stripe/acme`: its place below the stack's prefix.
    pub fn path(&self) -> String {
        let parts = [self.owner.as_str(), &self.name].into_iter().chain(self.tenant.as_deref());
        parts.collect::<Vec<_>>().join("/")
    }

    /// The reverse of [`SecretId::path`].
    pub fn from_path(path: &str) -> Option<Self> {
        let mut parts = path.splitn(3, '/');
        let owner = parts.next()?;
        Some(Self {
            owner: Owner::ALL.into_iter().find(|known| known.as_str() == owner)?,
            name: parts.next()?.to_owned(),
            tenant: parts.next().map(str::to_owned),
        })
    }

    /// The variable that overrides it in local runs. A tenant's secret has none.
    pub fn variable(&self) -> Option<String> {
        self.tenant.is_none().then(|| variable(&self.name))
    }
}

pub(crate) fn variable(name: &str) -> String {
    format!("HOOKHOLD_SECRET_{}", name.to_ascii_uppercase().replace('-', "_"))
}
