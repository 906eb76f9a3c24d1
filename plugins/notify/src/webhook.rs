//! Each chat's form of a plain text message, in which no word can mention people or make a link.

use haft_sdk::{Error, Result, Write, fit, http::Http};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Notice;

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Json,
    Slack,
    Feishu,
    Dingtalk,
    Wecom,
}

fn cut(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        text.into()
    } else {
        format!("{}…", &text[..text.floor_char_boundary(bytes - '…'.len_utf8())])
    }
}

fn body(format: Format, Notice { title, text, data, .. }: &Notice) -> Value {
    let whole = format!("{title}\n{text}");
    let whole = whole.trim_end();
    let inert = |bytes| cut(&whole.replace('<', "＜"), bytes);
    match format {
        Format::Json => json!({ "title": title, "text": text, "data": data }),
        Format::Slack => {
            let escaped =
                cut(whole, 4000).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
            json!({ "text": escaped, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false })
        }
        Format::Feishu => json!({ "msg_type": "text", "content": { "text": inert(8000) } }),
        Format::Dingtalk => json!({ "msgtype": "text", "text": { "content": inert(8000) } }),
        // It takes 2,048 bytes.
        Format::Wecom => json!({ "msgtype": "text", "text": { "content": inert(2048) } }),
    }
}

pub fn post(http: &Http<Write>, url: &str, format: Format, notice: &Notice) -> Result<()> {
    let response = http.post(url).json(&body(format, notice)).redirects(0).send()?.ok()?;
    // These three refuse a message with a 200, and a code in the body.
    let answer: Value = response.json().unwrap_or_default();
    let is_refused = match format {
        Format::Json | Format::Slack => false,
        Format::Feishu => answer["code"] != 0 && answer["StatusCode"] != 0,
        Format::Dingtalk | Format::Wecom => answer["errcode"] != 0,
    };
    if is_refused || response.status >= 300 {
        return Err(Error::failed(format!(
            "the webhook didn't take the message, and answered {}: {} The operator should check \
             its URL and its format.",
            response.status,
            fit::clip(response.text().trim(), 200)
        )));
    }
    Ok(())
}
