use std::time::Duration;

use http::Method;
use serde_json::{Value, json};

use super::{TOKEN, is_authorized, now, parameters, results, url_of};
use crate::support::dev::{Dev, Project};
use crate::support::receiver::{Receiver, Reply, Request};

const CONFIG: &str = "sources.github.provider = 'github'";
const HOOK: &str = "/repos/acme/shop/hooks/7";
/// Ids have outgrown what a float holds.
const FIRST_ID: u64 = 3_780_000_000_000_000_001;
const PAGE: usize = 2;

/// The guid, the status and the age in hours of each attempt, newest first.
type Attempts = &'static [(&'static str, u16, u64)];

struct Case {
    project: Project,
    dev: Dev,
    github: Receiver,
}

impl Case {
    /// GitHub notes each request to redeliver, and is in no hurry to do it.
    fn new(hook: &'static str, attempts: Attempts) -> Self {
        let project = Project::new(CONFIG).env("GITHUB_TOKEN", &format!("{TOKEN}\n"));
        let project = project.env("HOOKHOLD_SECRET_GITHUB", "a-signing-secret");
        let dev = project.dev();
        let ours = dev.url("github");
        let github = Receiver::answering(move |request| answer(request, hook, &ours, attempts));
        Self { project, dev, github }
    }

    fn line(&self, flags: &str) -> String {
        format!("backfill github --api-url {}/api/v3/ {flags}", self.github.url())
    }

    fn results(&self, flags: &str) -> Vec<String> {
        results(&self.project.json(&self.line(flags)))
    }

    /// The positions of the attempts that GitHub was asked to repeat.
    fn asked(&self) -> Vec<u64> {
        let posts = self.github.requests().into_iter().filter(|it| it.method == Method::POST);
        posts
            .map(|it| it.path.rsplit('/').nth(1).unwrap().parse::<u64>().unwrap() - FIRST_ID)
            .collect()
    }
}

fn answer(request: &Request, hook: &str, ours: &str, attempts: Attempts) -> Reply {
    let url = url_of(request);
    let path = url.path().strip_prefix("/api/v3").unwrap();
    if !is_authorized(request) {
        return Reply::status(401).body(r#"{"message": "Bad credentials"}"#);
    }
    if hook.strip_suffix("/7") == Some(path) {
        let hook = |id, url: &str| json!({ "id": id, "config": { "url": url } });
        return Reply::json(&json!([
            hook(6, "https://staging.example.com/hooks/github"),
            hook(7, ours)
        ]));
    }
    match (&request.method, path.strip_prefix(hook)) {
        (&Method::POST, Some(tail)) if tail.ends_with("/attempts") => Reply::status(202).body("{}"),
        (&Method::GET, Some("/deliveries")) => {
            let start =
                parameters(&url, "cursor").pop().map_or(0, |cursor| cursor.parse().unwrap());
            let page: Value =
                attempts.iter().zip(FIRST_ID..).skip(start).take(PAGE).map(attempt).collect();
            let link = |cursor, rel| {
                format!("<{}?cursor={cursor}>; rel=\"{rel}\"", url.join("deliveries").unwrap())
            };
            let next = (start + PAGE < attempts.len())
                .then(|| format!(", {}", link(start + PAGE, "next")));
            Reply::json(&page).header("link", link(0, "prev") + &next.unwrap_or_default())
        }
        _ => Reply::status(404).body(r#"{"message": "Not Found"}"#),
    }
}

fn attempt((&(guid, status, hours), id): (&(&str, u16, u64), u64)) -> Value {
    json!({
        "id": id, "guid": guid, "delivered_at": (now() - Duration::from_secs(hours * 3600)).to_string(),
        "redelivery": false, "duration": 0.27, "status": "", "status_code": status, "event": "push",
        "action": null, "installation_id": null, "repository_id": 1, "throttled_at": null,
    })
}

#[tokio::test]
async fn it_asks_once_for_each_missing_event() {
    let attempts =
        &[("twice", 503, 1), ("held", 504, 2), ("other", 200, 3), ("twice", 401, 4), ("old", 0, 5)];
    let case = Case::new(HOOK, attempts);
    case.project.run("send github push --id held").ok();

    assert_eq!(
        case.results("--repo acme/shop --dry-run"),
        ["other elsewhere", "old missing", "twice missing"]
    );
    assert!(case.asked().is_empty());
    assert!(case.project.json("audit").is_empty());

    let first = case.results("--repo acme/shop --reason outage");
    assert_eq!(first, ["other elsewhere", "old requested", "twice requested"]);
    assert_eq!(case.asked(), [4, 3]);
    let audit = case.project.json("audit");
    assert!(
        audit.iter().all(|record| record["action"] == "backfill" && record["reason"] == "outage")
    );
    let subjects: Vec<_> = audit.iter().map(|record| record["subject"].as_str().unwrap()).collect();
    assert_eq!(subjects, ["github:twice", "github:old", "github"]);

    case.project.run("send github push --id old").ok();
    assert_eq!(case.results("--repo acme/shop"), ["other elsewhere", "twice awaited"]);
    assert_eq!((case.asked().len(), case.project.json("audit").len()), (2, 3));
    case.project.wait_for_state("github:old", "completed");
    let rows = case.dev.rows(&case.dev.endpoints.table).await;
    assert_eq!(rows.iter().filter(|row| row["sk"] == "event").count(), 2);
}

#[test]
fn since_takes_what_was_delivered_and_reads_no_further_than_it_must() {
    let case =
        Case::new("/orgs/acme/hooks/7", &[("new", 200, 1), ("old", 500, 9), ("older", 500, 10)]);

    assert_eq!(case.results("--org acme --hook 7 --since 2h"), ["new requested"]);
    assert_eq!(case.github.count(), 2);
}

#[test]
fn it_waits_out_a_rate_limit_and_goes_on_past_one_refusal() {
    let case = Case::new("/app/hook", &[("second", 500, 1), ("first", 500, 2)]);
    let used_up = Reply::status(403)
        .header("x-ratelimit-remaining", 0)
        .header("x-ratelimit-reset", now().secs());
    let page = json!([
        attempt((&("second", 500, 1), FIRST_ID)),
        attempt((&("first", 500, 2), FIRST_ID + 1))
    ]);
    let too_old = Reply::status(422).body(r#"{"message": "Too old"}"#);
    case.github.answer_next([
        used_up,
        Reply::json(&page),
        too_old,
        Reply::status(429).header("retry-after", 0),
    ]);

    let ran = case.project.run(&case.line("--app --json")).exits(1).says("Too old");
    assert_eq!(results(&ran.json()), ["first failed", "second requested"]);
    assert_eq!(case.asked(), [1, 0, 0]);
    assert_eq!(case.results("--app"), ["second awaited", "first requested"]);
}

#[test]
fn the_token_goes_nowhere_else() {
    let (case, other) = (Case::new("/app/hook", &[]), Receiver::start());
    let run = || case.project.run(&case.line("--app")).exits(1);
    let next =
        |url: String| Reply::json(&json!([])).header("link", format!("<{url}/more>; rel=\"next\""));

    case.github.answer_next([next(other.url())]);
    run().says("the token goes only to");
    case.github.answer_next([Reply::status(301).header("location", other.url())]);
    run().says("it has moved");
    assert_eq!(other.count(), 0);

    case.github.answer_next([
        Reply::status(401).body(json!({ "message": format!("{TOKEN} is bad") }).to_string())
    ]);
    assert!(!run().says("GITHUB_TOKEN").stderr.contains(TOKEN));
    case.github.answer_all(next(case.github.url()));
    run().says("run in a circle");
}
