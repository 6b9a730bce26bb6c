//! The deployment template, and what is generated into it.

use hookhold_core::config::Config;
use hookhold_core::stack::{self, Function, StackError};

use crate::config::EVERYTHING;
use crate::project;

const TEMPLATE: &str = "infra/template.yaml";

fn render(template: &str, config: &str) -> Result<String, StackError> {
    stack::render(template, &Config::parse(config).unwrap())
}

/// The lines of one region, without their indent.
fn region(config: &str, name: &str) -> Vec<String> {
    let rendered = render(&project::read(TEMPLATE), config).unwrap();
    let inside = rendered.split(&format!("hookhold sync: {name}\n")).nth(1).unwrap();
    inside.lines().map(|line| line.trim().to_owned()).filter(|line| line != "# END").collect()
}

/// What a region's statements list, in order, with the stack's own partition and region left out.
fn granted(config: &str, name: &str) -> Vec<String> {
    let lines = region(config, name);
    let items = lines.iter().filter_map(|line| line.strip_prefix("- "));
    let short = |item: &str| {
        item.replace("!Sub \"arn:${AWS::Partition}:", "")
            .replace(":${AWS::Region}", "")
            .replace('"', "")
    };
    items.filter(|item| *item != "Effect: Allow").map(short).collect()
}

#[test]
fn the_shipped_template_is_in_step_with_the_shipped_configuration() {
    let rendered = render(&project::read(TEMPLATE), &project::read("hookhold.toml"));
    project::hold(TEMPLATE, &rendered.unwrap());
}

#[test]
fn exactly_the_listed_tables_and_functions_are_granted() {
    let expected = [
        "dynamodb:GetItem",
        "dynamodb:PutItem",
        "dynamodb:UpdateItem",
        "dynamodb:DeleteItem",
        "dynamodb:ConditionCheckItem",
        "dynamodb:${AWS::AccountId}:table/accounts",
        "dynamodb:${AWS::AccountId}:table/legacy",
        "dynamodb:${AWS::AccountId}:table/usage.v2",
        "dynamodb:PutItem",
        "dynamodb:UpdateItem",
        "dynamodb:DeleteItem",
        "dynamodb:ConditionCheckItem",
        "dynamodb:${AWS::AccountId}:table/ledger",
        "lambda:InvokeFunction",
        "lambda:${AWS::AccountId}:function:seats:live",
    ];
    assert_eq!(granted(EVERYTHING, "handler grants"), expected);
    assert!(region("", "handler grants").is_empty());
}

#[test]
fn exactly_the_listed_destinations_are_granted() {
    let expected = [
        "sqs:SendMessage",
        "sqs:123456789012:orders.fifo",
        "events:PutEvents",
        "events:DescribeEventBus",
        "events:${AWS::AccountId}:event-bus/default",
        "lambda:InvokeFunction",
        "arn:aws:lambda:eu-west-1:123456789012:function:mailer",
    ];
    assert_eq!(granted(EVERYTHING, "destination grants"), expected);
    assert!(region("", "destination grants").is_empty());
}

#[test]
fn described_tables_are_created_unless_they_exist() {
    let lines = region(EVERYTHING, "tables");
    let names: Vec<_> = lines.iter().filter_map(|line| line.strip_prefix("TableName: ")).collect();
    assert_eq!(names, ["\"accounts\"", "\"usage.v2\""]);
    for expected in [
        r#"- { AttributeName: "account: \"main\" # id", KeyType: HASH }"#,
        r#"- { AttributeName: "at", AttributeType: "N" }"#,
        "DeletionPolicy: RetainExceptOnCreate",
    ] {
        assert!(lines.iter().any(|line| line == expected), "{expected}");
    }
}

#[test]
fn a_tables_logical_id_is_fixed_and_its_own() {
    let id = |name: &str| region(&format!("[tables.{name}]\nkey = 'id'"), "tables").remove(0);
    assert_eq!(id("accounts"), "UserTableaccountsbc62a3c1:");
    assert_ne!(id("a-b"), id("a_b"));
}

#[test]
fn the_rate_limit_reaches_the_gateway() {
    let lines = region("inbox.rate_limit = 8000", "rate limit");
    assert!(lines[0].ends_with(", 8000]") && lines[1].ends_with(", 5000]"), "{lines:?}");
}

#[test]
fn edits_and_line_ends_survive_and_removed_grants_do_not() {
    let edited = format!("\u{feff}# Ours.\n{}", project::read(TEMPLATE)).replace('\n', "\r\n");
    let wide = render(&edited, EVERYTHING).unwrap();
    assert_eq!(wide.matches('\n').count(), wide.matches("\r\n").count());
    assert_eq!(render(&wide, EVERYTHING).unwrap(), wide);
    assert_eq!(render(&wide, &project::read("hookhold.toml")).unwrap(), edited);
}

#[test]
fn damaged_markers_are_reported_and_nothing_is_overwritten() {
    let template = project::read(TEMPLATE);
    let (begin, end) = ("# BEGIN hookhold sync: tables\n", "# END hookhold sync: tables\n");
    for damaged in [
        template.replace(begin, ""),
        template.replace(end, ""),
        template.replace(end, "") + end,
        template.replace(begin, "") + begin,
        template.clone() + begin + end,
    ] {
        assert_eq!(render(&damaged, ""), Err(StackError::Markers("tables")));
    }
}

#[test]
fn more_grants_than_a_role_holds_are_refused() {
    let tables = |count| (0..count).map(|n| format!("tables.table{n}.key = 'id'\n")).collect();
    let (many, too_many): (String, String) = (tables(60), tables(100));
    let template = project::read(TEMPLATE);
    assert!(render(&template, &many).is_ok());
    assert_eq!(render(&template, &too_many), Err(StackError::TooManyGrants("handler grants")));
}

#[test]
fn functions_can_come_from_release_zips() {
    let template = project::read(TEMPLATE);
    let all = stack::with_release_zips(&template, &Function::ALL).unwrap();
    assert!(!all.contains("rust-cargolambda") && !all.contains("CodeUri: ..\n"));
    assert!(all.contains("    Properties:\n      CodeUri: ../functions/hookhold-sweeper.zip\n"));
    assert_eq!(render(&all, &project::read("hookhold.toml")).unwrap(), all);

    let one = stack::with_release_zips(&template, &[Function::Ingress]).unwrap();
    assert_eq!(one.matches("rust-cargolambda").count(), 3);
    let again = stack::with_release_zips(&one, &[Function::Ingress]);
    assert_eq!(again, Err(StackError::NotFromSource("ingress")));
}
