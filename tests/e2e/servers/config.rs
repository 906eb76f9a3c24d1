//! Mistakes in a server's table.

use super::config;
use crate::support::{World, assert_contains};

#[test]
fn a_setting_that_could_not_be_kept_is_refused_with_its_fix() {
    for (server, said) in [
        ("command = ['x']", "`unconfined = true`"),
        ("command = ['x']\nunconfined = true\ncontainer = 'box'", "either `container`"),
        ("command = ['x']\nunconfined = true\nhosts = ['a.test']", "only a container can be held"),
        ("command = ['x']\ncontainer = 'bx'", "Did you mean `box`?"),
        ("command = ['x']\ncontainer = 'box'\nhosts = ['https://a.test']", "no scheme or path"),
        ("command = ['x']\ncontainer = 'box'\nhosts = ['*.com']", "anybody can have a name"),
        ("command = ['npx', '-c', 'x']\ncontainer = 'box'", "doesn't know `npx -c`"),
        ("command = []\nunconfined = true", "a program and its arguments"),
        ("command = ['x']\nurl = 'https://a.test'", "either `command` or `url`"),
        ("url = 'https://a.test'\nenv.A = 'b'", "for a server that has a `command`"),
        ("url = 'https://a.test'\nheaders.Authorization = 'Bearer a'", "looks like a secret"),
        ("url = 'http://a.test'\nheaders.Key = { env = 'A' }", "in the clear"),
        ("url = 'https://ann:pw@a.test'", "can't hold a name or a password"),
    ] {
        let world = World::with_config(&config(server, "[containers.box]\nimage = 'any'"));
        assert_contains(world.haft(&["tools"]).exits(2).stderr, said);
    }
}
