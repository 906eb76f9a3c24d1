//! The `http` capability, against plugins that ignore the SDK.

use serde_json::{Value, json};

use super::servers::Web;
use crate::support::{Client, Outcome, assert_contains};

const KEY: &str = "k3y/with+marks";

fn rogue(web: &Web, grant: &str) -> Client {
    web.world.write("key", KEY);
    web.configure(&format!("[plugins.rogue]\nsource = '$ROGUE'\nprefix = ''\ngrants.web = {grant}"))
        .serve(&[])
}

fn send(web: &Web, client: &mut Client, tool: &str, request: &str, mut more: Value) -> Outcome {
    let (method, url) = request.split_once(' ').unwrap();
    more["do"] = "http".into();
    more["method"] = method.into();
    more["url"] = web.expand(url).into();
    client.call(tool, more)
}

#[test]
fn only_the_granted_urls_and_methods_reach_a_server() {
    let web = Web::start();
    let client = &mut rogue(
        &web,
        "{ http = '$one/v1', methods = ['GET', 'PUT'], read_posts = ['/search'] }",
    );
    for (tool, request) in [
        ("poster", "GET $two/v1"),
        ("poster", "GET $one/v2"),
        ("poster", "GET $one/v1/../admin"),
        ("poster", "GET /..%2fadmin"),
        ("poster", "DELETE /a"),
        ("poster", "POST /a"),
        ("browser", "PUT /a"),
        ("browser", "POST /search/delete"),
        ("bare", "GET /a"),
    ] {
        send(&web, client, tool, request, json!({})).fails("denied");
    }
    send(&web, client, "browser", "GET /a", json!({ "headers": { "x": "a\r\nHost: other" } }))
        .fails("invalid_arguments");
    assert_eq!(web.requests(), [] as [Value; 0]);

    let headers =
        json!({ "host": "other.test", "x-http-method-override": "DELETE", "x-mine": "kept" });
    send(&web, client, "browser", "POST search", json!({ "headers": headers, "body": "query" }))
        .ok();
    send(&web, client, "poster", "PUT $one/v1/a?b=c", json!({})).ok();
    let [post, put] = &web.requests()[..] else { panic!() };
    assert_eq!(
        [&post["path"], &post["body"], &post["headers"]["x-mine"], &put["path"]],
        ["/v1/search", "query", "kept", "/v1/a?b=c"]
    );
    assert!(!post.to_string().contains("other.test") && !post.to_string().contains("DELETE"));
    let hints = |name| {
        client.tools().into_iter().find(|tool| tool["name"] == name).unwrap()["annotations"].take()
    };
    assert_eq!(
        ["browser", "poster"].map(hints),
        [true, false].map(|reads| json!({ "readOnlyHint": reads, "openWorldHint": true }))
    );
}

#[test]
fn each_redirect_is_checked_and_gets_only_its_own_grant_s_secret() {
    let web = Web::start();
    let client = &mut rogue(
        &web,
        "[{ http = '$one', headers.authorization = { file = 'key' } }, { http = '$two/open' }]",
    );
    send(&web, client, "browser", "GET /?status=302&location=$two/closed", json!({}))
        .fails("denied");
    assert_eq!(web.requests().len(), 1);
    let followed =
        send(&web, client, "browser", "GET /?status=307&location=$two/open/a", json!({})).ok();
    assert_eq!(followed["value"]["url"], web.expand("$two/open/a"));
    let sent: Vec<_> = web
        .requests()
        .into_iter()
        .map(|mut request| request["headers"]["authorization"].take())
        .collect();
    assert_eq!(sent, [json!(KEY), json!(KEY), Value::Null]);
    assert_eq!(
        send(&web, client, "browser", "GET /loop", json!({ "redirects": 0 })).ok()["value"]["status"],
        302
    );
    assert_contains(
        send(&web, client, "browser", "GET /loop", json!({ "redirects": 255 })).fails("failed"),
        "too many",
    );
}

#[test]
fn the_plugin_never_sees_a_secret_header_or_url() {
    let web = Web::start();
    web.world.write("hook", web.expand("$two/hooks/T0123456789abcdef?token=t0k3n-0123456789"));
    let mut client = rogue(
        &web,
        "[{ http = '$one', headers.Authorization = { file = 'key', prefix = 'Bearer ' } }, { http = 'https://chat.alias', url = { file = 'hook' }, methods = ['POST'] }]",
    );
    let forged = json!({ "headers": { "authorization": "mine", "accept-encoding": "gzip", "range": "bytes=0-3" } });
    let results = [
        send(&web, &mut client, "browser", "GET /", forged).ok(),
        send(
            &web,
            &mut client,
            "poster",
            "POST https://chat.alias/more?mine=1",
            json!({ "body": "hello" }),
        )
        .ok(),
    ];
    send(&web, &mut client, "poster", "POST https://chat.alias/..%2f..%2fadmin", json!({}))
        .fails("denied");
    let [plain, hook] = &web.requests()[..] else { panic!() };
    assert_eq!(plain["headers"]["authorization"], format!("Bearer {KEY}"));
    assert!(plain["headers"].get("range").or(plain["headers"].get("accept-encoding")).is_none());
    assert_eq!(
        [&hook["path"], &hook["body"]],
        ["/hooks/T0123456789abcdef/more?token=t0k3n-0123456789&mine=1", "hello"]
    );

    assert_eq!(results[0]["value"]["headers"]["x-echo"], "Bearer [secret]");
    let everything = format!(
        "{results:?} {} {:?} {}",
        client.close().stderr,
        web.world.audit(),
        web.world.haft(&["check"]).exits(0).stdout
    );
    ["k3y", "T0123", "t0k3n"]
        .iter()
        .for_each(|secret| assert!(!everything.contains(secret), "{everything}"));
}

#[test]
fn any_public_url_does_not_mean_this_machine() {
    let web = Web::start();
    let by_name = web.expand("GET $one").replace("127.0.0.1", "localhost");
    for request in ["GET $one", &by_name] {
        assert_contains(
            send(&web, &mut rogue(&web, "{ http = '*' }"), "browser", request, json!({}))
                .fails("denied"),
            "networks = [\"loopback\"]",
        );
        send(
            &web,
            &mut rogue(&web, "{ http = '*', proxy = '$proxy' }"),
            "browser",
            request,
            json!({}),
        )
        .fails("denied");
    }
    assert_eq!(web.requests().len(), 0);
    send(
        &web,
        &mut rogue(&web, "{ http = '*', networks = ['loopback'] }"),
        "browser",
        &by_name,
        json!({}),
    )
    .ok();
}

#[test]
fn sizes_time_certificates_and_the_proxy_are_as_granted() {
    let web = Web::start();
    web.world.write("site/large.txt", "x".repeat(2049));
    let client = &mut rogue(
        &web,
        "{ http = '$one', methods = ['GET', 'POST'], max_request = '1KiB', max_response = '2KiB' \
         }\nlimits.timeout = '3s'",
    );
    assert_contains(
        send(&web, client, "poster", "POST /", json!({ "body": "x".repeat(1025) }))
            .fails("invalid_arguments"),
        "max_request",
    );
    assert_contains(
        send(&web, client, "poster", "GET /large.txt", json!({})).fails("failed"),
        "max_response",
    );
    send(&web, client, "poster", "GET /?delay=60", json!({})).fails("timeout");

    send(&web, &mut rogue(&web, "{ http = '$tls' }"), "browser", "GET /", json!({}))
        .fails("unavailable");
    send(
        &web,
        &mut rogue(&web, "{ http = '$tls', ca_file = 'ca.pem' }"),
        "browser",
        "GET /",
        json!({}),
    )
    .ok();
    send(
        &web,
        &mut rogue(&web, "{ http = '$two', proxy = '$proxy' }"),
        "browser",
        "GET /",
        json!({}),
    )
    .ok();
    let ports: Vec<_> = web
        .requests()
        .into_iter()
        .rev()
        .take(3)
        .map(|mut request| request["port"].take())
        .collect();
    assert_eq!(ports, ["one", "proxy", "tls"].map(|name| web.ports[name].clone()));
}

#[test]
fn a_wrong_grant_says_how_to_write_it() {
    let web = Web::start();
    for (grant, advice) in [
        ("http = 'api.test'", "a base URL such as"),
        ("http = 'https://api.test?key=1'", "Put a key in `headers`"),
        ("http = 'https://api.test', headers.X-Api-Key = 'abc'", "looks like a secret"),
        ("http = '*', headers.a = { env = 'A' }", "would go to any server"),
        ("http = 'http://api.test', headers.a = { env = 'A' }", "in the clear"),
        ("http = 'https://api.test', methods = ['TRACE']", "the methods are"),
    ] {
        assert_contains(
            web.configure(&format!(
                "[plugins.a]\nsource = 'builtin:fetch'\ngrants.web = {{ {grant} }}"
            ))
            .haft(&["tools"])
            .exits(2)
            .stderr,
            advice,
        );
    }
}

#[test]
fn wasi_http_has_the_same_rules() {
    let web = Web::start();
    web.world.write("key", KEY);
    let plain =
        |grant| web.configure(&format!("[plugins.plain]\nsource = '$PLAIN'\n{grant}")).serve(&[]);
    let request = |client: &mut Client, method, server: &str, path, body: &str| {
        let authority = format!("127.0.0.1:{}", web.ports[server]);
        client.call(
            "plain_request",
            json!({ "method": method, "authority": authority, "path": path, "body": body }),
        )
    };
    assert_contains(
        request(&mut plain(""), "GET", "one", "/v1", "").fails("failed"),
        "HttpRequestDenied",
    );
    let mut client = plain(
        "grants.web = { http = '$one/v1', methods = ['POST'], max_request = '1KiB', \
         headers.authorization = { file = 'key' } }",
    );
    for (method, server, path) in
        [("GET", "one", "/v1"), ("POST", "two", "/v1"), ("POST", "one", "/v1/%2e%2e/admin")]
    {
        assert_contains(
            request(&mut client, method, server, path, "").fails("failed"),
            "HttpRequestDenied",
        );
    }
    assert_contains(
        request(&mut client, "POST", "one", "/v1", &"x".repeat(1025)).fails("failed"),
        "max_request",
    );
    assert_eq!(web.requests().len(), 0);

    let answer = request(&mut client, "POST", "one", "/v1/a?status=302&location=/v1/b", "hello");
    assert!(
        answer.text().starts_with("302 ")
            && answer.text().contains("\"authorization\": \"[secret]\""),
        "{answer:?}"
    );
    assert_eq!(
        [&web.requests()[0]["body"], &web.requests()[0]["headers"]["authorization"]],
        ["hello", KEY]
    );
    client.close();
    assert_contains(
        web.world.haft(&["trace", answer.trace()]).stdout,
        &web.expand("web write ×1: POST $one/v1/a\n"),
    );
}
