//! Telling this machine from others.

/// Whether `url` names this machine.
pub(crate) fn is_loopback(url: &str) -> bool {
    url.parse().is_ok_and(|url| hookhold_core::config::is_loopback(&url))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_is_loopback() {
        assert!(
            ["http://127.0.0.1:4566", "http://[::1]/", "http://LOCALHOST"]
                .into_iter()
                .all(is_loopback)
        );
        assert!(
            !["https://localhost.example", "http://127.0.0.1@example.com", ""]
                .into_iter()
                .any(is_loopback)
        );
    }
}
