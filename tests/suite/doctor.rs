//! `hookhold doctor` on a local inbox. What it makes of a stack is tested beside its judgement.

use serde_json::Value;

use crate::support::dev::{Project, wait_for};
use crate::support::receiver::Receiver;

fn level<'a>(findings: &'a [Value], check: &str) -> &'a Value {
    let finding = findings.iter().find(|finding| finding["check"] == check).expect(check);
    assert_eq!(finding["level"] == "ok", finding["remedy"].is_null(), "{finding}");
    &finding["level"]
}

#[test]
fn it_fails_until_its_remedies_are_followed() {
    let billing = Receiver::down();
    let project = Project::new(&format!(
        "sources.github.provider = 'github'
         destinations.billing = {{ http = '{}/in?key=1', idempotent = true }}
         destinations.bus = {{ eventbridge = 'default', idempotent = true }}",
        billing.url()
    ));
    let project = project.env("HOOKHOLD_SECRET_GITHUB", "a-signing-secret");
    let _dev = project.dev();

    project.run("doctor").exits(5).says("run `hookhold secrets set billing`");
    project.run_unread("doctor").exits(5);
    let findings = project.run("doctor --json").exits(5).json();
    assert_eq!(level(&findings, "secret github"), "ok");
    assert_eq!(level(&findings, "secret billing"), "failure");
    assert_eq!(level(&findings, "destination billing"), "failure");
    assert_eq!(level(&findings, "destination bus"), "unknown");

    project.run("secrets set billing --generate").ok();
    project.run("pause github").ok();
    billing.come_up();
    let findings = wait_for("the first sweep", || {
        Some(project.run("doctor --json")).filter(|ran| ran.code == 0)
    })
    .json();
    for check in ["secret billing", "destination billing", "sweeper", "stored format"] {
        assert_eq!(level(&findings, check), "ok");
    }
    assert_eq!(level(&findings, "pause github"), "warning");
    let requests = billing.requests();
    assert!(
        !requests.is_empty() && requests.iter().all(|it| it.method == "HEAD" && it.path == "/")
    );
}
