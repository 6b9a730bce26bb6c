//! A hand-written receiver on the SDK's defaults: verify, one conditional put, reply.

use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::types::AttributeValue::S;
use hmac::{Hmac, KeyInit, Mac};
use lambda_http::{Error, Request, Response, run, service_fn};
use sha2::Sha256;

#[tokio::main]
async fn main() -> Result<(), Error> {
    let client = Client::new(&aws_config::load_from_env().await);
    let (table, secret) = (std::env::var("TABLE")?, std::env::var("SECRET")?);
    run(service_fn(async |request| {
        let status = receive(&client, &table, &secret, request).await?;
        Ok::<_, Error>(Response::builder().status(status).body(String::new())?)
    }))
    .await
}

async fn receive(
    client: &Client,
    table: &str,
    secret: &str,
    request: Request,
) -> Result<u16, Error> {
    let header =
        |name| request.headers().get(name).and_then(|it| it.to_str().ok()).unwrap_or_default();
    let signature = hex::decode(header("x-hub-signature-256").trim_start_matches("sha256="));
    let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes())?.chain_update(request.body());
    if mac.verify_slice(&signature.unwrap_or_default()).is_err() {
        return Ok(401);
    }
    let put = client
        .put_item()
        .table_name(table)
        .item("id", S(header("x-github-delivery").to_owned()))
        .item("type", S(header("x-github-event").to_owned()))
        .item("body", S(String::from_utf8(request.body().to_vec())?))
        .condition_expression("attribute_not_exists(id)");
    match put.send().await.map_err(|error| error.into_service_error()) {
        Err(error) if !error.is_conditional_check_failed_exception() => Err(error.into()),
        _ => Ok(202),
    }
}
