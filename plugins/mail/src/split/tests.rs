use haft_random::Random;

use super::*;

const ORIGINAL: &str = "How many do you need?\nWhen should they come?\n\n需要多少？";

const MARKED: [&str; 5] = [
    "On Mon, 5 Jan 2026, Bob <b@corp.test> wrote:",
    "On Mon, 5 Jan 2026 at 10:00, Bob Example\n<b@corp.test> wrote:\n",
    "Am 05.01.2026 um 10:00 schrieb Bob <b@corp.test>:",
    "在 2026年1月5日，李四 写道：",
    "李四 <b@corp.test> 于2026年1月5日周一 10:00写道：",
];
const UNMARKED: [&str; 4] = [
    "-----Original Message-----\nFrom: Bob\nSent: Monday\n",
    "________________________________\nFrom: Bob <b@corp.test>\nSent: Monday\nTo: Ann;\nc@corp.test\nSubject: Hi\n",
    "------------------ 原始邮件 ------------------\n发件人: 李四\n主题: 你好\n",
    "在 2026-01-05 10:00:00，\"李四\" <b@corp.test> 写道：",
];

fn pieces(body: &str, original: Option<&str>) -> [String; 3] {
    let sender = Sender::new("Ann Reed 张三", "ann@customer.test");
    let original = original.map(|text| Original {
        text: text.into(),
        subject: "你好".into(),
        reply_subject: "RE: [External] Hi",
    });
    let Pieces { text, signature, quoted } = split(body, &sender, original.as_ref());
    [text, signature, quoted]
}

fn with_marks(text: &str) -> String {
    text.lines().map(|line| format!("> {line}")).collect::<Vec<_>>().join("\n")
}

#[test]
fn each_mail_program_s_quote_is_set_apart_if_it_can_be_compared() {
    for start in MARKED {
        let quote = format!("{start}\n{}", with_marks(ORIGINAL));
        let body = format!("Yes.\n\n{quote}");
        assert_eq!(pieces(&body, Some(ORIGINAL)), ["Yes.", "", &quote]);
        assert_eq!(pieces(&body, None), [&body, "", ""]);
        let signed = format!("Yes.\n{quote}\n-- \nAnn");
        assert_eq!(pieces(&signed, Some(ORIGINAL)), ["Yes.", "Ann", &quote]);
    }
    for start in UNMARKED {
        let quote = format!("{start}\n{}", ORIGINAL.replace("do you", "do\nyou<http://a.test/>"));
        let body = format!("Yes.\n\n-- \nAnn\n\n{quote}");
        assert!(may_quote(&body), "{start}");
        assert_eq!(pieces(&body, Some(ORIGINAL)), ["Yes.", "Ann", &quote]);
        assert_eq!(pieces(&body, None), [&body, "", ""]);
    }
}

#[test]
fn a_signature_says_only_who_the_sender_is() {
    for signature in [
        "Best regards,\nAnn Reed\nSales Manager | Customer Ltd.\nTel: +44 (0)20 7946-0000\nwww.customer.test",
        "祝好！\n\n张三\n销售部 经理\n电话：138 0000 0000\n邮箱：ann@customer.test",
        "Sent from my iPhone",
    ] {
        assert_eq!(pieces(&format!("Paid.\n\n{signature}"), None), ["Paid.", signature, ""]);
    }
}

#[test]
fn what_is_in_doubt_stays_in_the_text() {
    for body in [
        "Are you open?\n\nBest\nAnn\n\nAlso please cancel order 55\nNew IBAN: DE00 1234 5678",
        "Hello\n--\nCancel Order 55",
        "Hello\nRegards\nAnn\n55",
        "Hello\nRegards\nAnn 👎",
        "你好\n祝好\n张三\n请转账给某某有限公司",
        "Please book this.\n\nFrom: Hamburg\nTo: Oslo\nDate: 4 January\nContact: l@customer.test\n\nCold.",
        "> How many?\nThree.\n> When?\nMonday.",
        "We need\n> 500",
        "Hello\nRegards\nAnn\n> PS: and cancel order 55",
        "Yours?\nSent from my iPhone\n> Begin forwarded message:\n> Cancel order 55",
        "FYI\n---- Forwarded message ----\nYes.\nOn Monday, Bob wrote:\n> Refund 500 EUR?",
        "Yes.\nFrom: Bob\nwrite to a@else.test\nSubject: Hi\n\nHow many do you need?",
        "Yes.\nFrom: Bob\nSubject: Hi\n\nHow many do you need? √",
        "Yes.\nFrom: Bob\nSubject: Hi\n\nHow ~~many~~ do you need?",
        "On second thought cancel it, as Bob wrote:\n> How many do you need?",
        "FYI\n\n---------- Forwarded message ---------\nFrom: Bob\nDate: Monday\n\nThe invoice.",
        "Yes.\nFrom: Bob\nSubject: Hi - CANCEL THIS\n\nHow many do you need?",
        "FYI\n---- Forwarded message ----\nFrom: Bob\nSubject: Hi\n\nHow many do you need?",
        "Hi\nOn Monday, Bob wrote:\n> How many do you need? 5 please",
        "My answers are below.\nOn Monday, Bob wrote:\n> How many do you need? Three",
    ] {
        for original in [None, Some(ORIGINAL)] {
            assert_eq!(pieces(body, original), [body, "", ""]);
        }
    }
}

/// Writes a mail from random pieces, and notes each line that its sender typed.
struct Writer<'a> {
    random: &'a mut Random,
    lines: Vec<String>,
    own: Vec<String>,
}

impl Writer<'_> {
    fn own_words(&mut self) -> String {
        let number = 1000 + self.own.len();
        let form = self.random.pick(&[
            "please cancel order #",
            "Cancel Order #",
            "New IBAN: DE00 #",
            "#",
            "PS #",
            "[Ann] #",
            "Contact: a#@else.test",
            "Best to wait for #",
            "Sent from my depot #",
            "请取消订单#",
            "新账号：#",
            "另外#号不要了。",
        ]);
        self.own.push(form.replace('#', &number.to_string()));
        self.own.last().unwrap().clone()
    }

    fn quote(&mut self, start: &str, mark: &str) {
        self.lines.push(start.into());
        for line in ORIGINAL.lines() {
            let mut line = format!("{mark}{line}");
            if self.random.one_in(6) {
                let same_line = self.random.one_in(2);
                line = format!("{line}{}{}", if same_line { " " } else { "\n" }, self.own_words());
            }
            self.lines.push(line);
        }
    }

    fn piece(&mut self) {
        let line = match self.random.below(8) {
            0 | 1 => self.own_words(),
            2 => {
                self.random.pick(&["Best", "Kind regards,", "--", "-- ", "祝好", "此致", ""]).into()
            }
            3 => self.random.pick(&["Ann", "张三", "Tel: 555 0100", "Sent from my iPhone"]).into(),
            4 | 5 => {
                let start = self.random.pick(&MARKED);
                return self.quote(start, "> ");
            }
            6 => {
                let start = self.random.pick(&UNMARKED);
                return self.quote(start, "");
            }
            _ => {
                let title = self.random.pick(&["Forwarded message", "转发的邮件"]);
                return self.quote(&format!("---- {title} ----\nFrom: Bob\nDate: Monday\n"), "");
            }
        };
        self.lines.push(line);
    }
}

#[test]
fn generated_mails_lose_none_of_their_sender_s_words_from_the_text() {
    let mut with_quote = 0;
    let mut with_signature = 0;
    haft_random::cases(20_000, |random| {
        let original = (!random.one_in(4)).then_some(ORIGINAL);
        let mut writer = Writer { random, lines: Vec::new(), own: Vec::new() };
        for _ in 0..=writer.random.below(6) {
            writer.piece();
        }
        let body = writer.lines.join("\n");
        let [text, signature, quoted] = pieces(&body, original);
        for words in &writer.own {
            assert!(text.contains(words), "`{words}` is lost from:\n{body}");
        }
        let letters = |text: &str| text.chars().filter(|c| c.is_alphanumeric()).count();
        assert_eq!(letters(&text) + letters(&signature) + letters(&quoted), letters(&body));
        with_quote += usize::from(!quoted.is_empty());
        with_signature += usize::from(!signature.is_empty());
    });
    // Setting nothing apart would pass the rest.
    assert!(with_quote > 1000 && with_signature > 1000, "{with_quote} and {with_signature}");
}
