//! Any id makes a key that reads back, and so does any text that is taken for a key.
#![no_main]

use hookhold_core::key::{EventKey, Identity, Key};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let made = Key::from(EventKey::new("source", Some("tenant"), &Identity::Id(text.to_owned())));
    assert_eq!((made.event.source(), made.event.tenant()), ("source", Some("tenant")));
    for key in text.parse::<Key>().into_iter().chain([made]) {
        assert_eq!(key.to_string().parse().as_ref(), Ok(&key));
        assert_eq!(Key::from_table(key.event.as_str(), &key.sort_key()), Ok(key));
    }
});
