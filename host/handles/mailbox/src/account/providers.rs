//! The servers of well-known providers.

use std::borrow::Cow;

use haft_types::{schema::in_any_case, text::suggest};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;

pub struct Provider {
    pub name: &'static str,
    pub title: &'static str,
    /// Where anyone can get an address, so sharing one makes nobody a colleague.
    pub domains: &'static [&'static str],
    /// What follows `imap.`, `pop.` and `smtp.`. Empty for the address's own domain.
    base: &'static str,
    smtp_port: u16,
    /// How to get what Haft signs in with.
    pub sign_in: &'static str,
}

const CODE: &str = "In the mailbox's web settings, turn on IMAP and SMTP, and create an \
                    authorisation code (授权码). Use that code as the password.";
const PASSWORD: &str = "In the mailbox's web settings, turn on IMAP and SMTP. If it offers a \
                        password for mail clients, use that one.";
const SINA: &str = "In the mailbox's web settings, turn on IMAP and SMTP, and create an \
                    authorisation code (授权码). Use that code as the password. Sina's servers are \
                    reported to offer only old TLS ciphers, with no ECDHE, which Haft can't use. \
                    If TLS fails, have Sina forward the mail to another provider.";
const GOOGLE: &str = "Turn on 2-step verification, create an app password, and use that as the \
                      password. OAuth works too.";
const MICROSOFT: &str = "It takes no passwords. Give the mailbox `oauth` with a refresh token, or \
                         `token` with a command that prints an access token.";

const fn provider(
    name: &'static str,
    title: &'static str,
    domains: &'static [&'static str],
    base: &'static str,
    smtp_port: u16,
    sign_in: &'static str,
) -> Provider {
    Provider { name, title, domains, base, smtp_port, sign_in }
}

pub static PROVIDERS: [Provider; 9] = [
    provider("qq", "QQ Mail", &["qq.com", "foxmail.com"], "qq.com", 587, CODE),
    provider("163", "NetEase Mail", &["163.com", "126.com", "yeah.net"], "", 465, CODE),
    provider("126", "NetEase 126 Mail", &["126.com"], "", 465, CODE),
    provider("gmail", "Gmail", &["gmail.com", "googlemail.com"], "gmail.com", 587, GOOGLE),
    provider(
        "outlook",
        "Outlook and Microsoft 365",
        &["outlook.com", "hotmail.com", "live.com", "msn.com"],
        "office365.com",
        587,
        MICROSOFT,
    ),
    provider("exmail", "Tencent Exmail", &[], "exmail.qq.com", 465, PASSWORD),
    provider(
        "aliyun",
        "Alibaba Mail",
        &["aliyun.com", "alibaba-inc.com"],
        "mxhichina.com",
        465,
        PASSWORD,
    ),
    provider("sina", "Sina Mail", &["sina.com", "sina.cn"], "", 587, SINA),
    provider("sohu", "Sohu Mail", &["sohu.com"], "sohu.com", 25, PASSWORD),
];

/// One provider's settings for one domain. The servers are written as in the config.
#[derive(Serialize)]
pub struct Preset {
    pub provider: &'static str,
    pub title: &'static str,
    pub domains: &'static [&'static str],
    pub imap: String,
    pub pop3: String,
    pub smtp: String,
    pub sign_in: &'static str,
}

/// The config has a provider's name.
impl JsonSchema for Provider {
    fn schema_name() -> Cow<'static, str> {
        "provider".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        in_any_case(&PROVIDERS.each_ref().map(|provider| provider.name))
    }
}

impl Provider {
    /// The one with this name or, without a name, the one that has this domain.
    pub fn find(name: Option<&str>, domain: &str) -> Result<Option<&'static Self>, String> {
        let Some(name) = name else {
            return Ok(PROVIDERS.iter().find(|provider| provider.domains.contains(&domain)));
        };
        let found = PROVIDERS.iter().find(|provider| provider.name.eq_ignore_ascii_case(name));
        found.map(Some).ok_or_else(|| {
            let names = PROVIDERS.iter().map(|provider| provider.name);
            format!(
                "there is no provider `{}`. {}",
                haft_types::text::clip(name, 40),
                suggest(name, names)
            )
        })
    }

    pub fn preset(&self, domain: &str) -> Preset {
        let is_its = self.domains.contains(&domain);
        let base = match self.base {
            "" if is_its => domain,
            "" => self.domains[0],
            // Alibaba's personal mail has other servers than its mail for companies.
            _ if is_its && domain == "aliyun.com" => domain,
            base => base,
        };
        let [mut imap, mut pop3, mut smtp] =
            ["imap", "pop", "smtp"].map(|name| format!("{name}.{base}"));
        if base == "aliyun.com" {
            pop3 = format!("pop3.{base}");
        }
        if self.name == "outlook" {
            imap = format!("outlook.{base}");
            pop3 = format!("outlook.{base}");
            if is_its {
                smtp = "smtp-mail.outlook.com".into();
            }
        }
        let scheme = if self.smtp_port == 465 { "smtps" } else { "smtp+starttls" };
        Preset {
            provider: self.name,
            title: self.title,
            domains: self.domains,
            imap: format!("imaps://{imap}:993"),
            pop3: format!("pop3s://{pop3}:995"),
            smtp: format!("{scheme}://{smtp}:{}", self.smtp_port),
            sign_in: self.sign_in,
        }
    }

    /// `tenant` is the organisation, at a provider that has an address for each.
    pub(crate) fn token_url(&self, tenant: Option<&str>) -> Option<String> {
        match (self.name, tenant) {
            ("gmail", None) => Some("https://oauth2.googleapis.com/token".into()),
            ("outlook", tenant) => Some(format!(
                "https://login.microsoftonline.com/{}/oauth2/v2.0/token",
                tenant.unwrap_or("common")
            )),
            _ => None,
        }
    }

    /// Whether its SMTP server puts a copy in Sent, possibly long after it has answered.
    pub(crate) fn files_sent_mail(&self) -> bool {
        matches!(self.name, "gmail" | "outlook")
    }
}

/// Whether strangers have addresses there.
pub(crate) fn is_public(domain: &str) -> bool {
    const OTHERS: [&str; 20] = [
        "ymail.com",
        "mail.com",
        "hotmail.co.uk",
        "hotmail.fr",
        "hotmail.de",
        "yahoo.co.uk",
        "yahoo.co.jp",
        "outlook.de",
        "yahoo.com",
        "icloud.com",
        "me.com",
        "aol.com",
        "proton.me",
        "gmx.de",
        "gmx.net",
        "web.de",
        "fastmail.com",
        "yandex.ru",
        "mail.ru",
        "139.com",
    ];
    OTHERS.contains(&domain) || PROVIDERS.iter().any(|provider| provider.domains.contains(&domain))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn provider(domain: &str) -> &'static Provider {
        Provider::find(None, domain).unwrap().unwrap()
    }

    #[test]
    fn a_provider_s_domains_may_have_servers_of_their_own() {
        for (domain, imap, smtp) in [
            ("sina.cn", "imaps://imap.sina.cn:993", "smtp+starttls://smtp.sina.cn:587"),
            ("sina.com", "imaps://imap.sina.com:993", "smtp+starttls://smtp.sina.com:587"),
            ("aliyun.com", "imaps://imap.aliyun.com:993", "smtps://smtp.aliyun.com:465"),
        ] {
            let preset = provider(domain).preset(domain);
            assert_eq!([preset.imap, preset.smtp], [imap, smtp]);
        }
        assert_eq!(
            provider("aliyun.com").preset("corp.test").imap,
            "imaps://imap.mxhichina.com:993"
        );
    }

    #[test]
    fn only_microsoft_takes_a_tenant() {
        assert_eq!(
            provider("outlook.com").token_url(Some("corp.test")).unwrap(),
            "https://login.microsoftonline.com/corp.test/oauth2/v2.0/token"
        );
        assert_eq!(provider("gmail.com").token_url(Some("corp.test")), None);
    }
}
