//! What a server shows of a model: a page to try it on, and its OpenAPI description.

use serde_json::{Map, Value, json};
use sortal_core::Result;

use super::html::render;
use crate::data::schema::{Field, Kind};
use crate::features::BaselineValue;
use crate::model::Model;
use crate::words::{list, quoted};

/// With more columns, the page takes CSV in place of a form.
const MAX_FORM_FIELDS: usize = 100;

impl Model {
    /// A page that posts a picture or a row to `predict`, beside itself.
    pub fn serving_page(&self) -> Result<String> {
        let fields: Vec<&Field> = self.predictor.extractor.fields().collect();
        let levels = self.monitoring.novelty.detector.space.categories();
        let has_form = fields.len() <= MAX_FORM_FIELDS
            && !self.predictor.layout.is_indexed
            && fields.iter().all(|field| field.kind != Kind::Sparse);
        let columns = if has_form { self.predictor.extractor.column_names() } else { Vec::new() };
        let field = |field: &&Field| {
            let column = columns.iter().position(|name| *name == field.name).unwrap_or_default();
            let example = match (field.kind, self.record.baselines.get(column)) {
                (Kind::Date, _) => "2024-03-05".into(),
                (_, Some(BaselineValue::Median(median))) => median.to_string(),
                (_, Some(BaselineValue::Commonest(name))) => name.clone(),
                _ => String::new(),
            };
            if field.kind == Kind::Number && field.notation.flag.is_some() {
                return json!({"name": field.name, "kind": "category", "example": (example == "1").to_string(), "choices": ["false", "true"]});
            }
            json!({"name": field.name, "kind": field.kind.noun(), "example": example, "choices": levels.get(column).map(|names| &names[..names.len().min(200)])})
        };
        let page = json!({
            "title": self.record.summary.data,
            "is_live": true,
            "is_multi_label": self.is_multi_label(),
            "takes_pictures": self.takes_pictures(),
            "fields": fields.iter().filter(|_| has_form).map(field).collect::<Value>(),
            "verdict": self.evaluation().map(|evaluation| evaluation.verdict()[..1 + usize::from(evaluation.has_costs)].join(" ")),
        });
        render("serve.html", page, false)
    }

    /// What a request must hold.
    pub fn request_help(&self) -> String {
        if self.takes_pictures() {
            return "send one picture as the body, as image/jpeg, image/png or the like".into();
        }
        format!(
            "send application/json or text/csv with the columns {}; leave a gap null or empty, and write numbers and dates like 1500.5 and 2024-03-05{}",
            list(self.predictor.extractor.fields().map(|field| quoted(&field.name)), 40),
            if self.reads_pictures() { ", and pictures as base64" } else { "" }
        )
    }

    /// The server's interface for this model, as OpenAPI 3.1.
    pub fn openapi(&self) -> Value {
        let or_null = |kind: &str| json!({"type": [kind, "null"]});
        let cell = |field: &Field| {
            let schema = match field.kind {
                Kind::Picture => json!({"type": "string", "contentEncoding": "base64"}),
                Kind::Text => or_null("string"),
                Kind::Number if field.notation.flag.is_some() => json!({"type": ["boolean", "number", "null"]}),
                Kind::Number | Kind::Sparse => or_null("number"),
                Kind::Date => json!({"type": ["string", "null"], "examples": ["2024-03-05"]}),
                Kind::Category | Kind::CasedCategory => json!({"type": ["string", "number", "boolean", "null"]}),
            };
            (field.name.clone(), schema)
        };
        let cells: Map<String, Value> = self.predictor.extractor.fields().map(cell).collect();
        let content = if self.takes_pictures() {
            json!({"image/*": {}})
        } else {
            json!({
                "application/json": {"schema": {"type": "array", "items": {"type": "object", "required": cells.keys().collect::<Vec<_>>(), "properties": cells}}},
                "text/csv": {"schema": {"type": "string"}},
            })
        };
        let probabilities: Map<String, Value> =
            self.predictor.classes.iter().map(|class| (class.clone(), json!({"type": "number"}))).collect();
        let answer = json!({
            "type": "object",
            "required": ["id", "label", "confidence", "status", "novelty", "probabilities"],
            "properties": {
                "id": {"type": "string"},
                "label": or_null("string"),
                "confidence": or_null("number"),
                "status": {"enum": ["ok", "unsure", "unfamiliar", "unreadable"]},
                "novelty": or_null("number"),
                "probabilities": {"type": "object", "properties": probabilities},
                "set": {"type": "array", "items": {"type": "string"}},
                "reason": {"type": "string", "description": "Why the row is unfamiliar"},
                "unseen": {"type": "object", "additionalProperties": {"type": "string"}, "description": "By column, the categories that training never had"},
                "error": {"type": "string", "description": "Why the row is unreadable"},
            },
        });
        let response = |description: &str, schema: Value| json!({"description": description, "content": {"application/json": {"schema": schema}}});
        let refusal = |description: &str| {
            response(
                description,
                json!({"type": "object", "required": ["error"], "properties": {"error": {"type": "string"}, "help": or_null("string")}}),
            )
        };
        json!({
            "openapi": "3.1.0",
            "info": {"title": format!("Sortal model of {}", self.record.summary.data), "version": env!("CARGO_PKG_VERSION")},
            "paths": {
                "/predict": {"post": {
                    "operationId": "predict",
                    "requestBody": {"required": true, "content": content},
                    "responses": {
                        "200": response("One answer for each input, in order", json!({"type": "array", "items": answer})),
                        "400": refusal("The input cannot be used"),
                        "403": refusal("The Host or Origin is not allowed"),
                        "408": refusal("The body came too slowly"),
                        "413": refusal("The body is too large, or has too many rows"),
                        "415": refusal("The Content-Type is unknown"),
                        "503": refusal("The queue is full"),
                    },
                }},
                "/health": {"get": {"operationId": "health", "responses": {"200": response("The server is up", json!({"type": "object"}))}}},
            },
        })
    }
}
