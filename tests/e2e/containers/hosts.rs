//! A profile with `hosts` in place of a network.

use serde_json::json;

use super::{config, containers, script, summary};
use crate::{
    plugins::servers::Web,
    support::{World, assert_contains},
};

fn get(url: &str) -> String {
    format!("python3 -c 'import urllib.request as u; print(u.urlopen(\"{url}\").status)'")
}

#[test]
fn a_command_reaches_its_hosts_unasked_and_nothing_else() {
    let web = Web::start();
    let port = &web.ports["one"];
    let world = web.configure(&config(&format!("hosts = ['localhost:{port}']")));
    world.haft(&["check"]).exits(0);
    let mut client = world.serve(&[]);
    let mut run = |url: &str| client.call("exec_run", script(&get(&web.expand(url))));
    assert_eq!(run("$one/echo").ok()["stdout_head"], "200\n");
    let other = run("$two/echo").ok();
    assert_contains(other["stderr_head"].as_str().unwrap(), "Connection refused");
    assert_contains(
        summary(&other),
        &format!("The host localhost:{} was refused", web.ports["two"]),
    );
    assert_eq!(web.requests().len(), 1);
    // The relay takes both of these itself, so neither leaves the container.
    assert_contains(
        summary(&run("http://db.test:5432/").ok()),
        "The host db.test:5432 was refused",
    );
    let refused = run("https://files.test/");
    let line = format!(r#"[containers.box] needs: hosts = ["localhost:{port}", "files.test"]"#);
    assert_contains(summary(&refused.ok()), &line);
    client.close();
    assert_contains(world.haft(&["trace", refused.trace()]).exits(0).stdout, &line);
    assert_eq!(containers(world), Vec::<String>::new());
}

#[test]
fn much_data_passes_both_ways_while_another_connection_is_not_read() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            std::thread::spawn(move || std::io::copy(&mut &stream, &mut &stream));
        }
    });
    let world = World::with_config(&config(&format!("hosts = ['127.0.0.1:{port}']")));
    let program = format!(
        "import os, socket, threading
data = os.urandom(20 << 20)
def begin():
    s = socket.create_connection(('localhost', {port}))
    threading.Thread(target=lambda: (s.sendall(data), s.shutdown(socket.SHUT_WR))).start()
    return s.makefile('rb')
unread, read = begin(), begin()
print(read.read() == data, unread.read() == data)"
    );
    let arguments = json!({ "argv": ["sh", "-c", "python3 -"], "stdin": program });
    assert_eq!(world.serve(&[]).call("exec_run", arguments).ok()["stdout_head"], "True True\n");
}

#[test]
fn hosts_beside_an_open_network_are_refused() {
    let world = World::with_config(&config("hosts = ['a.test']\nnetwork = true"));
    assert_contains(world.haft(&["tools"]).exits(2).stderr, "Remove one of the two");
}
