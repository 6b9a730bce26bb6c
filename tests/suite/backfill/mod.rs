//! `hookhold backfill`, against a real `dev` and mocks of the providers' APIs.

mod github;
mod stripe;

use std::time::SystemTime;

use hookhold_core::time::Timestamp;
use reqwest::Url;
use serde_json::Value;

use crate::support::dev::Project;
use crate::support::receiver::Request;

const TOKEN: &str = "an-api-token";

fn now() -> Timestamp {
    SystemTime::now().into()
}

fn is_authorized(request: &Request) -> bool {
    request.header("authorization") == format!("Bearer {TOKEN}")
        && !request.header("user-agent").is_empty()
}

fn url_of(request: &Request) -> Url {
    format!("http://{}{}", request.header("host"), request.path).parse().unwrap()
}

fn parameters(url: &Url, name: &str) -> Vec<String> {
    url.query_pairs().filter(|(key, _)| key == name).map(|(_, value)| value.into_owned()).collect()
}

/// `ID RESULT` for each line of `--json`.
fn results(lines: &[Value]) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    lines.iter().map(|line| format!("{} {}", text(&line["id"]), text(&line["result"]))).collect()
}

#[test]
fn what_cannot_work_is_refused_before_any_request() {
    let config = "sources.github.provider = 'github'\nsources.slack.provider = 'slack'";
    let project = Project::new(config);
    let _dev = project.dev();
    let run = |line: &str| project.run(&format!("backfill {line} --api-url http://127.0.0.1:0"));

    run("slack").exits(2).says("knows GitHub and Stripe");
    run("nobody").exits(3).says("choose from github, slack");
    run("github").exits(2).says("--repo");
    run("github --repo https://github.com/acme/shop").exits(2).says("OWNER/NAME");
    run("github --app").exits(1).says("set GITHUB_TOKEN");
    project.run("backfill github --app --api-url http://api.invalid").exits(2).says("use https");
}
