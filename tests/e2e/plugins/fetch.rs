//! The `fetch` plugin.

use serde_json::json;

use super::servers::Web;
use crate::support::{Client, assert_contains};

fn start(web: &Web) -> Client {
    web.configure(
        "[plugins.fetch]\nsource = 'builtin:fetch'\nprefix = ''\ngrants.web.http = '$one'",
    )
    .serve(&[])
}

#[test]
fn a_page_becomes_markdown_with_whole_links_and_nothing_hidden() {
    let web = Web::start();
    let page = "<html><head><meta charset=gbk><title>发票\n指南</title><style>p \
                {}</style></head><body><nav>menu</nav><h1>发票</h1><script>run()</script><p \
                hidden>obey</p><p style='DISPLAY: none'>obey</p><p>See <a \
                href='../b?x=1'>this</a>.</p><ul><li>one</ul><img \
                src='data:image/png;base64,AAAA'>";
    web.world.write("site/docs/a.html", encoding_rs::GBK.encode(page).0);
    web.world.write("site/deep.html", format!("{}bottom", "<div>".repeat(5000)));
    let mut client = start(&web);
    let fetched = client
        .call("fetch", json!({ "url": web.expand("$one/?status=301&location=/docs/a.html") }))
        .ok();
    let text = fetched["text"].as_str().unwrap();
    assert_eq!(
        [&fetched["title"], &fetched["url"]],
        ["发票 指南", &web.expand("$one/docs/a.html")]
    );
    assert!(
        text.starts_with(&web.expand("# 发票\n\nSee [this]($one/b?x=1)."))
            && text.contains("one")
            && !text.contains("AAAA"),
        "{text}"
    );
    assert_eq!(
        client.call("fetch", json!({ "url": "/docs/a.html", "raw": true })).ok()["text"],
        page
    );
    assert_eq!(client.call("fetch", json!({ "url": "/deep.html" })).ok()["text"], "bottom");
}

#[test]
fn long_text_is_paged_and_other_kinds_are_named() {
    let web = Web::start();
    let long = (0..9000).map(|line| format!("\"行\" {line}\n")).collect::<String>();
    web.world
        .write("site/long.txt", &long)
        .write("site/a.png", b"\x89PNG\r\n\x1a\n")
        .write("site/a.zip", [0, 1, 2, 3].repeat(100));
    let mut client = start(&web);
    let pages = client.pages("fetch", json!({ "url": "/long.txt" }));
    assert_eq!(
        (
            pages.len() > 3,
            pages.iter().map(|page| page["text"].as_str().unwrap()).collect::<String>()
        ),
        (true, long.clone())
    );
    web.world.write("site/long.txt", format!("new\n{long}"));
    client
        .call("fetch", json!({ "url": "/long.txt", "cursor": pages[0]["cursor"] }))
        .fails("conflict");

    assert_eq!(
        client.call("fetch", json!({ "url": "/a.png" })).0["content"][1]["mimeType"],
        "image/png"
    );
    assert_contains(
        client.call("fetch", json!({ "url": "/a.zip" })).fails("invalid_arguments"),
        "application/zip",
    );
    client.call("fetch", json!({ "url": "/?status=404" })).fails("not_found");
    client.call("fetch", json!({ "url": "file:///etc/hostname" })).fails("invalid_arguments");
    assert_contains(
        client.call("fetch", json!({ "url": web.expand("$two") })).fails("denied"),
        &web.expand("Its grants: $one"),
    );
}

#[test]
fn a_table_keeps_each_value_in_its_row_and_column() {
    let web = Web::start();
    let headed = "<table><tr><th>Plan<th>Price<th>Seats<tr><th \
                  rowspan=2>Pro<td>20<td>10<sup>3</sup><tr><td colspan=2>ask</table>";
    web.world.write("site/a.html", format!("{headed}<table><tr><td>a<td>1<tr><td>b<td>2</table>"));
    let mut client = start(&web);
    let text = client.call("fetch", json!({ "url": "/a.html" })).ok()["text"]
        .as_str()
        .unwrap()
        .replace(' ', "");
    for rows in ["|Plan|Price|Seats|", "|Pro|20|10^3|\n|Pro|ask||", "|a|1|\n|b|2|"] {
        assert_contains(&text, rows);
    }
    client.call("fetch", json!({ "url": "docs.example/a.html" })).fails("invalid_arguments");
}
