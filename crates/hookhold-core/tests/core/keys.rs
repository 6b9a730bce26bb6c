//! Keys are bounded, plain, reversible and never shared.

use hookhold_core::digest::Digest;
use hookhold_core::key::{EventKey, Identity, Key, Part};
use proptest::prelude::*;

use crate::sender::seeded;

#[test]
fn ids_that_imitate_other_keys_get_their_own() {
    let id = |text: &str| Identity::Id(text.to_owned());
    let (long, digest) = ("a".repeat(200), Digest::of("a"));
    let keys = [
        EventKey::new("a", Some("b"), &id("c")),
        EventKey::new("a", None, &id("b:c")),
        EventKey::new("a", None, &id("b%3Ac")),
        EventKey::new("a", None, &id(&long)),
        EventKey::new("a", None, &id(&format!("{long}b"))),
        EventKey::new("a", None, &id(&format!("+{}", Digest::of(&long)))),
        EventKey::new("a", None, &Identity::Content(digest)),
        EventKey::new("a", None, &id(&format!("@{digest}"))),
    ];
    assert_eq!(keys.iter().collect::<std::collections::HashSet<_>>().len(), keys.len());
}

fn part() -> impl Strategy<Value = Part> {
    prop_oneof![
        Just(Part::Receipt),
        any::<(u32, u32)>()
            .prop_map(|(generation, position)| Part::Delivery { generation, position }),
        any::<u64>().prop_map(|slot| Part::Conflict { slot }),
    ]
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_key_is_plain_and_reads_back(
        source in "[a-z][a-z0-9_-]{0,63}",
        tenant in prop::option::of("[a-z][a-z0-9_-]{0,63}"),
        id in "(?s).{1,12}|[ -~]{1,200}",
        part in part(),
    ) {
        let event = EventKey::new(&source, tenant.as_deref(), &Identity::Id(id));
        prop_assert_eq!((event.source(), event.tenant()), (source.as_str(), tenant.as_deref()));
        prop_assert!(event.as_str().len() <= 226);
        prop_assert!(event.as_str().bytes().all(|it| it.is_ascii_alphanumeric() || b"_-.%+:".contains(&it)));
        let key = Key { event, part };
        prop_assert_eq!(&key.to_string().parse::<Key>().unwrap(), &key);
        prop_assert_eq!(&Key::from_table(key.event.as_str(), &key.sort_key()).unwrap(), &key);
    }

    #[test]
    fn keys_are_equal_exactly_when_their_parts_are(
        triples in prop::array::uniform2(("[ab]", prop::option::of("[ab]"), "[ab:%]{1,3}")),
    ) {
        let [one, other] = triples.clone().map(|(source, tenant, id)| {
            EventKey::new(&source, tenant.as_deref(), &Identity::Id(id))
        });
        prop_assert_eq!(one == other, triples[0] == triples[1]);
    }
}
