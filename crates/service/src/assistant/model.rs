//! One exchange with an OpenAI-compatible chat endpoint.

use hallmark_net::http;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::assistant::tools::Tool;
use crate::config::Assistant;

pub(crate) struct Reply {
    pub text: String,
    pub calls: Vec<Call>,
    pub is_cut_short: bool,
}

#[derive(Deserialize)]
pub(crate) struct Call {
    #[serde(default)]
    pub id: String,
    pub function: Function,
}

#[derive(Deserialize)]
pub(crate) struct Function {
    pub name: String,
    /// A string of JSON or, from some servers, a JSON value.
    #[serde(default)]
    pub arguments: Value,
}

#[derive(Deserialize)]
struct Completion {
    choices: Vec<Choice>,
}

#[derive(Deserialize)]
struct Choice {
    message: Message,
    finish_reason: Option<String>,
}

#[derive(Deserialize)]
struct Message {
    #[serde(default)]
    content: Value,
    tool_calls: Option<Vec<Call>>,
}

/// The returned error is safe to show to the user. The endpoint's error text goes to the server's log.
pub(crate) async fn ask(settings: &Assistant, messages: &[Value], may_call: bool) -> Result<Reply, String> {
    let tools = Tool::ALL.map(|tool| {
        json!({"type": "function", "function": {"name": tool.name(), "description": tool.description(), "parameters": tool.arguments()}})
    });
    let mut body = json!({"model": settings.model, "messages": messages, "tools": tools});
    if !may_call {
        body["tool_choice"] = "none".into();
    }
    let (url, token) = (settings.endpoint()?, settings.token()?);
    let request = http::client(&url, settings.timeout() * 2)?.post(url).json(&body);
    let sent = token.iter().fold(request, |request, token| request.bearer_auth(token)).send().await;
    let response = sent.map_err(|error| format!("it cannot be reached ({})", http::cause(error)))?;
    let (status, body) = (response.status(), http::body(response).await?);
    if !status.is_success() {
        let said = serde_json::from_slice::<Value>(&body).unwrap_or_default()["error"]["message"].to_string();
        let said = token.iter().fold(said, |said, token| said.replace(token, "***"));
        tracing::warn!("the assistant's endpoint answered {status}: {said:.300}");
        return Err(format!("it answered {status}"));
    }
    let choice = serde_json::from_slice::<Completion>(&body).ok().and_then(|parsed| parsed.choices.into_iter().next());
    let Choice { message, finish_reason } = choice.ok_or("its answer is not a chat completion")?;
    let text: String = match &message.content {
        Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
        whole => whole.as_str().unwrap_or_default().to_owned(),
    };
    let mut calls = message.tool_calls.unwrap_or_default();
    for (position, call) in calls.iter_mut().enumerate().filter(|(_, call)| call.id.is_empty()) {
        call.id = format!("call_{}_{position}", messages.len());
    }
    // Some servers leave a model's reasoning in front of its answer.
    let text = text.rsplit("</think>").next().unwrap_or_default().trim().to_owned();
    Ok(Reply { text, calls, is_cut_short: finish_reason.as_deref() == Some("length") })
}

impl Reply {
    /// The reply as a chat message, to send back with the results of its calls.
    pub fn message(&self) -> Value {
        let call = |call: &Call| {
            // A server may refuse a history that holds broken JSON, though its own model wrote it.
            let arguments = call.function.arguments().unwrap_or_else(|_| json!({})).to_string();
            json!({"id": call.id, "type": "function", "function": {"name": call.function.name, "arguments": arguments}})
        };
        json!({"role": "assistant", "content": self.text, "tool_calls": self.calls.iter().map(call).collect::<Vec<_>>()})
    }
}

impl Function {
    pub fn arguments(&self) -> serde_json::Result<Value> {
        self.arguments.as_str().map_or(Ok(self.arguments.clone()), serde_json::from_str)
    }
}
