//! The OpenAPI document: `openapi.toml`, with the solvers' schemas and the limits filled in.

use super::catalogue::Catalogue;
use super::limits;
use crate::io::entry::{Entry, Source};
use serde_json::{Value, json};

pub fn document(catalogue: &Catalogue, time_limit: u32) -> Value {
    let source = Source { path: "openapi.toml".as_ref(), text: include_str!("openapi.toml") };
    let mut document =
        Entry { source, key: "", value: &source.parse().expect("the template is valid") }.json();
    document["info"]["version"] = json!(env!("CARGO_PKG_VERSION"));
    document["info"]["x-limits"] = limits::stated(time_limit);

    let (schemas, mut choices) = (&mut document["components"]["schemas"], Vec::new());
    for solver in catalogue.entries() {
        let reference = format!("#/components/schemas/{}", solver.name);
        schemas[solver.name] = solver.schema();
        schemas["Request"]["discriminator"]["mapping"][solver.name] = json!(reference);
        choices.push(json!({ "$ref": reference }));
    }
    schemas["Request"]["oneOf"] = json!(choices);

    // The template gives a refusal as its description alone, and leaves out those that any route may give.
    for operation in members(&mut document["paths"]).flat_map(members).filter(|member| member.is_object()) {
        let responses = &mut operation["responses"];
        responses["401"] = json!("The service has a token, and it was not sent");
        responses["403"] = json!("The Host or Origin header is foreign");
        for refusal in members(responses).filter(|response| response.is_string()) {
            let content =
                json!({ "application/json": { "schema": { "$ref": "#/components/schemas/Problem" } } });
            *refusal = json!({ "description": refusal, "content": content });
        }
    }
    document
}

fn members(object: &mut Value) -> impl Iterator<Item = &mut Value> {
    object.as_object_mut().into_iter().flat_map(|members| members.values_mut())
}
