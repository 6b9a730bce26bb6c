//! Secrets as people paste and store them, and where each is kept.

use hookhold_core::secret::{EmptySecret, Keyring, Owner, Secret, SecretId};

fn stored(text: &str) -> Result<Vec<String>, EmptySecret> {
    Ok(Keyring::from_stored(text)?.iter().map(|secret| secret.expose().to_owned()).collect())
}

#[test]
fn a_stored_secret_is_a_keyring_or_bare_text() {
    for (text, expected) in [
        ("\u{feff} new\r\n", &["new"][..]),
        (r#"{"current":"new\n","previous":"old"}"#, &["new", "old"]),
        ("\u{feff}{\"current\": \"new\", \"previous\": \"\"}\r\n", &["new"]),
        (r#"{"other":"shape"}"#, &[r#"{"other":"shape"}"#]),
    ] {
        assert_eq!(stored(text).unwrap(), expected, "{text}");
    }
    for empty in ["", "\u{feff}\r\n", r#"{"current":" ","previous":"old"}"#] {
        assert_eq!(stored(empty), Err(EmptySecret), "{empty}");
    }
}

#[test]
fn a_keyring_is_stored_as_json_and_never_shown() {
    let [current, previous] = ["hunter2", "hunter1"].map(|text| Secret::new(text).unwrap());
    assert_eq!(Keyring::from(current.clone()).to_stored(), r#"{"current":"hunter2"}"#);
    let keyring = Keyring { current, previous: Some(previous) };
    assert_eq!(keyring.to_stored(), r#"{"current":"hunter2","previous":"hunter1"}"#);
    assert!(!format!("{keyring:?}").contains("hunter"));
}

#[test]
fn a_secret_has_a_path_and_a_variable_unless_it_is_a_tenants() {
    for (id, path, variable) in [
        (SecretId::of_source("my-shop", None), "source/my-shop", Some("HOOKHOLD_SECRET_MY_SHOP")),
        (SecretId::of_source("shop", Some("acme")), "source/shop/acme", None),
        (SecretId::new(Owner::Handler, "h"), "handler/h", Some("HOOKHOLD_SECRET_H")),
        (SecretId::new(Owner::Destination, "d"), "destination/d", Some("HOOKHOLD_SECRET_D")),
    ] {
        assert_eq!((id.path().as_str(), id.variable().as_deref()), (path, variable));
        assert_eq!(SecretId::from_path(path), Some(id));
    }
    assert_eq!(["source", "other/name"].map(SecretId::from_path), [None, None]);
}
