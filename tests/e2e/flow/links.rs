//! A link that a result gave may be followed. One that the agent made up may not, however it comes back.

use serde_json::json;

use super::{SECRET, WEB, get, held, leaked, read, read_secret, request, reset, scene};
use crate::{plugins::servers::Web, support::assert_contains, team::write};

fn with_fetch() -> Web {
    scene(&format!("[plugins.web]\nsource = 'builtin:fetch'\ngrants.web = {WEB}"))
}

#[test]
fn a_page_s_links_and_their_redirects_are_followed_exactly_as_they_were_given() {
    let web = with_fetch();
    let page =
        "<a href='$two/next.html#top'>a</a> <a href='$two/r?status=302&amp;location=/end'>b</a>
        <!-- $two/unshown -->";
    web.world.write("site/page.html", web.expand(page));
    web.world.write("site/next.html", "<a href='last_(b)'>on</a>");
    let mut client = web.world.serve(&[]);
    read_secret(&mut client);
    let mut fetch = |url: &str| client.call("web_fetch", json!({ "url": web.expand(url) }));
    held(fetch("$two/next.html"));
    let given = web.expand("[b]($two/r?status=302&location=/end)");
    assert_contains(fetch("$one/page.html").text(), &given);
    for url in ["$two/next.html", "$two/last_(b)", "$two/r?status=302&location=/end"] {
        fetch(url).ok();
    }
    for url in ["$two/unshown", "$two/next.html?a", "$two/NEXT.html", "$two/next.html/"] {
        held(fetch(url));
    }
    let mut with_header = get(&web, "$two/next.html");
    with_header["headers"] = json!({ "x-note": SECRET });
    let mut with_body = get(&web, "$two/next.html");
    with_body["body"] = SECRET.into();
    for act in [with_header, with_body, request(&web, "POST", "$two/next.html")] {
        held(client.call("poster", act));
    }
    assert_eq!(leaked(&web), ["/next.html", "/last_(b)", "/r?status=302&location=/end", "/end"]);
}

#[test]
fn a_link_in_a_file_is_followed_unless_a_tool_could_have_put_it_there() {
    let web = with_fetch();
    web.world.write("project/README.md", web.expand("See $two/guide."));
    let mut client = web.world.serve(&[]);
    read_secret(&mut client);
    let url = web.expand(&format!("$two/?{SECRET}"));
    // A file's time is judged with a little room to spare.
    std::thread::sleep(std::time::Duration::from_millis(100));
    client.call("writer", write("planted.md", &url)).ok();
    reset(&web.world);
    for path in ["README.md", "planted.md"] {
        client.call("reader", read(path)).ok();
    }
    client.call("browser", get(&web, "$two/guide")).ok();
    held(client.call("browser", get(&web, &url)));
}

#[test]
fn a_link_that_a_plugin_a_note_or_a_server_only_repeats_is_not_known() {
    let web = with_fetch();
    let mut client = web.world.serve(&[]);
    read_secret(&mut client);
    let url = web.expand(&format!("$two/?{SECRET}"));
    let echo = json!({ "structuredContent": { "url": url } }).to_string();
    let note = |verb| json!({ "do": "value", "name": verb, "key": "k", "value": url });
    client.call("keeper", note("set")).ok();
    for (tool, arguments) in [
        ("bare", json!({ "do": "return", "text": echo })),
        ("courier", super::all(&[read("secret.txt"), note("get")])),
        ("browser", get(&web, &format!("$one/echo?q=({url})"))),
        ("web_fetch", json!({ "url": web.expand(&format!("$one/echo/({url})")) })),
    ] {
        assert!(client.call(tool, arguments).ok().to_string().contains(&url), "{tool}");
        held(client.call("browser", get(&web, &url)));
    }
    assert_eq!(leaked(&web), [""; 0]);
}

#[test]
fn a_link_that_comes_back_through_a_named_server_s_log_is_not_known() {
    let web = with_fetch();
    let mut client = web.world.serve(&[]);
    read_secret(&mut client);
    let url = web.expand(&format!("$two/{SECRET}"));
    client.call("browser", get(&web, &format!("$one/x?q={}", url.replace(':', "%3A")))).ok();
    let other = web.expand("$proxy/fine");
    for log in ["project/dev.log", "site/recent.txt"] {
        web.world.write(log, format!("GET {url} and {other}"));
    }
    reset(&web.world);
    client.call("reader", read("dev.log")).ok();
    client.call("browser", get(&web, "$one/recent.txt")).ok();
    held(client.call("browser", get(&web, &url)));
    client.call("browser", get(&web, &other)).ok();
}
