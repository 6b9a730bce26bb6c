//! Keys and the algorithms that use them.

use base64::Engine as _;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use ring::hmac;
use ring::rand::SystemRandom;
use ring::signature::{
    ECDSA_P256_SHA256_ASN1, ECDSA_P256_SHA256_ASN1_SIGNING, ED25519, EcdsaKeyPair, Ed25519KeyPair,
    KeyPair, UnparsedPublicKey, VerificationAlgorithm,
};
use schemars::JsonSchema;
use serde::Deserialize;
use subtle::ConstantTimeEq;

use crate::digest::Digest;
use crate::secret::Secret;

/// Each costs a pass over the body and a curve operation. A rotation needs two.
const MAX_PUBLIC_KEY_CHECKS: usize = 4;
/// The DER that precedes every P-256 point in a SubjectPublicKeyInfo.
const P256_SPKI_PREFIX: &[u8] = b"\x30\x59\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\
                                  \x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07\x03\x42\x00";
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// A secret that its provider cannot have issued. The message never quotes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the secret is not {expected}: copy it again, whole and without quotes")]
pub struct BadSecret {
    expected: &'static str,
}

/// How bytes are spelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Encoding {
    Hex,
    /// The standard or the URL-safe alphabet, with or without padding.
    Base64,
    /// As they are.
    Text,
}

impl Encoding {
    pub fn decode(self, text: &str) -> Option<Vec<u8>> {
        match self {
            Self::Hex => hex::decode(text).ok(),
            Self::Base64 => BASE64.decode(text.replace('-', "+").replace('_', "/")).ok(),
            Self::Text => Some(text.into()),
        }
    }

    pub fn encode(self, bytes: &[u8]) -> String {
        match self {
            Self::Hex => hex::encode(bytes),
            Self::Base64 => BASE64.encode(bytes),
            Self::Text => String::from_utf8_lossy(bytes).into_owned(),
        }
    }
}

/// The hash inside an HMAC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Hash {
    Sha1,
    Sha256,
    Sha512,
}

impl Hash {
    pub fn hmac(self, key: &[u8], message: &[impl AsRef<[u8]>]) -> Vec<u8> {
        let algorithm = match self {
            Self::Sha1 => hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY,
            Self::Sha256 => hmac::HMAC_SHA256,
            Self::Sha512 => hmac::HMAC_SHA512,
        };
        let mut mac = hmac::Context::with_key(&hmac::Key::new(algorithm, key));
        message.iter().for_each(|part| mac.update(part.as_ref()));
        mac.sign().as_ref().to_vec()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Algorithm {
    Hmac(Hash),
    Ed25519,
    /// Ed25519 of the message's SHA-256.
    Ed25519OfDigest,
    EcdsaP256,
    /// The sender presents the secret itself.
    Credential,
}

impl Algorithm {
    /// Whether any of `candidates` is right. A MAC is computed once, however many there are.
    pub fn verify(self, key: &Key, message: &[impl AsRef<[u8]>], candidates: &[Vec<u8>]) -> bool {
        let by_public_key = |algorithm: &'static dyn VerificationAlgorithm| {
            let (key, input) = (UnparsedPublicKey::new(algorithm, &key.bytes), self.input(message));
            candidates.iter().take(MAX_PUBLIC_KEY_CHECKS).any(|it| key.verify(&input, it).is_ok())
        };
        match self {
            Self::Hmac(hash) => {
                let expected = hash.hmac(&key.bytes, message);
                candidates.iter().any(|candidate| candidate.ct_eq(&expected).into())
            }
            Self::Credential => candidates.iter().any(|it| is_same_secret(it, &key.bytes)),
            Self::Ed25519 | Self::Ed25519OfDigest => by_public_key(&ED25519),
            Self::EcdsaP256 => by_public_key(&ECDSA_P256_SHA256_ASN1),
        }
    }

    /// `None` if only the public key is known.
    pub fn sign(self, key: &Key, message: &[impl AsRef<[u8]>]) -> Option<Vec<u8>> {
        let signature = match (self, &key.private) {
            (Self::Hmac(hash), _) => return Some(hash.hmac(&key.bytes, message)),
            (Self::Credential, _) => return Some(key.bytes.clone()),
            (_, None) => return None,
            (_, Some(Private::Ed25519(pair))) => pair.sign(&self.input(message)),
            (_, Some(Private::Ecdsa(pair))) => {
                pair.sign(&SystemRandom::new(), &self.input(message)).ok()?
            }
        };
        Some(signature.as_ref().to_vec())
    }

    fn input(self, message: &[impl AsRef<[u8]>]) -> Vec<u8> {
        let whole = message.iter().map(AsRef::as_ref).collect::<Vec<_>>().concat();
        if self == Self::Ed25519OfDigest { Digest::of(whole).0.to_vec() } else { whole }
    }
}

/// Compares digests, so that the time taken does not even tell the secret's length.
pub fn is_same_secret(presented: &[u8], secret: &[u8]) -> bool {
    Digest::of(presented).0.ct_eq(&Digest::of(secret).0).into()
}

pub struct Key {
    /// The shared key, or the public one.
    pub bytes: Vec<u8>,
    private: Option<Private>,
}

enum Private {
    Ed25519(Ed25519KeyPair),
    Ecdsa(EcdsaKeyPair),
}

impl Key {
    fn plain(bytes: Vec<u8>) -> Option<Self> {
        (!bytes.is_empty()).then_some(Self { bytes, private: None })
    }

    fn ed25519_public(bytes: Vec<u8>) -> Option<Self> {
        Self::plain(bytes).filter(|key| key.bytes.len() == 32)
    }

    /// Some tools append the public key to the 32 bytes of the seed.
    fn ed25519_private(bytes: &[u8]) -> Option<Self> {
        let pair = Ed25519KeyPair::from_seed_unchecked(bytes.get(..32)?).ok()?;
        let bytes = pair.public_key().as_ref().to_vec();
        Some(Self { bytes, private: Some(Private::Ed25519(pair)) })
    }

    fn ecdsa_public(text: &str) -> Option<Self> {
        let der: String = text
            .trim_start_matches("-----BEGIN PUBLIC KEY-----")
            .trim_end_matches("-----END PUBLIC KEY-----")
            .split_whitespace()
            .collect();
        let der = Encoding::Base64.decode(&der)?;
        Self::plain(der.strip_prefix(P256_SPKI_PREFIX)?.to_vec()).filter(|it| it.bytes.len() == 65)
    }

    fn ecdsa_private(pkcs8: &[u8]) -> Option<Self> {
        let random = SystemRandom::new();
        let pair =
            EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_ASN1_SIGNING, pkcs8, &random).ok()?;
        let bytes = pair.public_key().as_ref().to_vec();
        Some(Self { bytes, private: Some(Private::Ecdsa(pair)) })
    }
}

/// How a secret's text becomes a key. Each public form has a private twin, for signing test events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyForm {
    Text,
    Hex,
    Base64,
    UserAndPassword,
    /// Text in which WordPress has escaped HTML's special characters.
    HtmlText,
    Whsec,
    Whpk,
    Ed25519Hex,
    P256Spki,
}

impl KeyForm {
    pub fn read(self, secret: &Secret) -> Result<Key, BadSecret> {
        self.parse(secret.expose()).ok_or(BadSecret { expected: self.description() })
    }

    fn parse(self, text: &str) -> Option<Key> {
        use Encoding::{Base64, Hex};
        match (self, text.strip_prefix("private:")) {
            (Self::Text, _) => Key::plain(text.into()),
            (Self::Hex, _) => Key::plain(Hex.decode(text)?),
            (Self::Base64, _) => Key::plain(Base64.decode(text)?),
            (Self::UserAndPassword, _) => Key::plain(text.into()).filter(|_| text.contains(':')),
            (Self::HtmlText, _) => Key::plain(unescape_html(text).into()),
            (Self::Whsec, _) => {
                // Only the standard alphabet, which has no `_`: a public `whpk_` key must never
                // pass for a shared one.
                let text = text.trim_start_matches("v1,").trim_start_matches("whsec_");
                Key::plain(BASE64.decode(text).ok()?)
            }
            (Self::Whpk, _) => match text.split_once('_')? {
                ("whpk", public) => Key::ed25519_public(Base64.decode(public)?),
                ("whsk", private) => Key::ed25519_private(&Base64.decode(private)?),
                _ => None,
            },
            (Self::Ed25519Hex, None) => Key::ed25519_public(Hex.decode(text)?),
            (Self::Ed25519Hex, Some(seed)) => Key::ed25519_private(&Hex.decode(seed)?),
            (Self::P256Spki, None) => Key::ecdsa_public(text),
            (Self::P256Spki, Some(pkcs8)) => Key::ecdsa_private(&Base64.decode(pkcs8)?),
        }
    }

    fn description(self) -> &'static str {
        match self {
            Self::Text | Self::HtmlText => "text",
            Self::Hex => "hex",
            Self::Base64 => "base64",
            Self::UserAndPassword => "of the form `user:password`",
            Self::Whsec => "`whsec_` followed by base64",
            Self::Whpk => "`whpk_` followed by 32 bytes in base64",
            Self::Ed25519Hex => "an Ed25519 public key of 64 hex digits",
            Self::P256Spki => "a P-256 public key in base64",
        }
    }

    /// Made up and published, so it protects nothing.
    pub fn demo(self) -> &'static str {
        match self {
            Self::Text | Self::HtmlText => "hookhold-demo-secret",
            Self::Hex => "686f6f6b686f6c642d64656d6f2d736563726574",
            Self::Base64 => "aG9va2hvbGQtZGVtby1zZWNyZXQ=",
            Self::UserAndPassword => "demo:hookhold-demo-secret",
            Self::Whsec => "whsec_aG9va2hvbGQtZGVtby1zZWNyZXQtMDAw",
            Self::Whpk => "whsk_aG9va2hvbGQtZGVtby1zZWNyZXQtMDAwMDAwMDAwMDA=",
            Self::Ed25519Hex => {
                "private:686f6f6b686f6c642d64656d6f2d7365637265742d3030303030303030303030"
            }
            Self::P256Spki => {
                "private:MIGHAgEAMBMGByqGSM49AgEGCCqGSM49AwEHBG0wawIBAQQgFABF6o0YIvz5\
                 hGcSlbz5LEzreSCwSeSkk9GoieQv/v2hRANCAAQdD8KDpCiWb3OMNqWb0jmCEIhF\
                 nnNIx+MRqWgVGkwcuyP6bJEV1DiPrqoz90+NJyI0KKFEoBBohA6srJzNvD4w"
            }
        }
    }
}

fn unescape_html(text: &str) -> String {
    // The ampersand goes last, or `&amp;lt;` would be decoded twice.
    [
        ("&lt;", "<"),
        ("&gt;", ">"),
        ("&quot;", "\""),
        ("&#039;", "'"),
        ("&#39;", "'"),
        ("&amp;", "&"),
    ]
    .iter()
    .fold(text.to_owned(), |text, (entity, plain)| text.replace(entity, plain))
}
