//! Domains that a hurried reader takes for another.

use crate::{account::is_public, address::is_within};

/// The same for two names that look the same.
fn shape(domain: &str) -> String {
    let (unicode, _) = idna::domain_to_unicode(domain);
    let skeleton: String = unicode_security::skeleton(&unicode)
        .filter(|c| !('\u{300}'..'\u{370}').contains(c) && *c != '-')
        .collect();
    skeleton.to_lowercase().replace("vv", "w").replace('i', "l")
}

/// Without the ending, which may have two labels, as `co.uk` has.
fn name(domain: &str) -> &str {
    let mut labels = domain.rsplit('.').skip(1);
    match (labels.next(), labels.next()) {
        (Some("co" | "com" | "org" | "net" | "ac" | "edu" | "gov"), Some(name))
        | (Some(name), _) => name,
        (None, _) => domain,
    }
}

pub(super) fn resembles(domain: &str, known: &str) -> bool {
    if is_within(domain, known) || is_within(known, domain) || is_public(domain) {
        return false;
    }
    let ours = name(known);
    let theirs = name(domain);
    let siblings = domain
        .split_once('.')
        .map(|(_, parent)| parent)
        .is_some_and(|parent| is_within(known, parent) && name(parent) == ours);
    let one_slip = ours.len() >= 4 && strsim::damerau_levenshtein(ours, theirs) == 1;
    let wraps = domain.starts_with(&format!("{known}."))
        || domain.starts_with(&format!("{}.", known.replace('.', "-")));
    let adds_a_word =
        ours.len() >= 4 && theirs != ours && theirs.split('-').any(|word| word == ours);
    !siblings && (adds_a_word || shape(ours) == shape(theirs) || one_slip || wraps)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn near_misses_resemble_and_relatives_and_strangers_do_not() {
        let cyrillic = crate::address::domain("cust\u{43e}m\u{435}r.test").unwrap();
        for domain in [
            "cust0mer.test",
            "custorner.test",
            "cutsomer.test",
            "customers.test",
            "customer-billing.test",
            "customer.example",
            "customer.co.uk",
            "customer.test.evil.test",
            "mail.cust0mer.test",
            &cyrillic,
        ] {
            assert!(resembles(domain, "customer.test"), "{domain}");
        }
        for (domain, known) in [
            ("eu.corp.test", "corp.test"),
            ("eu.corp.test", "us.corp.test"),
            ("supplier.test", "customer.test"),
            ("163.com", "126.com"),
            ("ymail.com", "gmail.com"),
            ("hotmail.co.uk", "hotmail.com"),
            ("a.co.uk", "b.co.uk"),
        ] {
            assert!(!resembles(domain, known), "{domain}");
        }
    }
}
