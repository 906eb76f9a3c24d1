//! Attachments, written by the libraries that real programs use.

use std::{path::PathBuf, sync::LazyLock};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;

use super::{ALL_RIGHTS, Letter, Office, office::script};
use crate::support::{Outcome, Ran, assert_contains};

pub fn document(name: &str) -> Vec<u8> {
    static WRITTEN: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("documents");
        Ran::from(script("documents.py").arg(&folder).output().unwrap()).exits(0);
        folder
    });
    std::fs::read(WRITTEN.join(name)).unwrap()
}

#[track_caller]
fn open_bytes(office: &mut Office, name: &str, bytes: &[u8]) -> Outcome {
    let id = office.receive(Letter::new("a").attaching(&[(name, bytes)]));
    office.call("get_attachment_text", json!({ "id": id, "attachment": name }))
}

#[track_caller]
fn open(office: &mut Office, name: &str) -> Outcome {
    open_bytes(office, name, &document(name))
}

fn pictures(outcome: &Outcome) -> Vec<Vec<u8>> {
    let blocks =
        outcome.0["content"].as_array().unwrap().iter().filter(|block| block["type"] == "image");
    blocks.map(|block| BASE64_STANDARD.decode(block["data"].as_str().unwrap()).unwrap()).collect()
}

#[test]
fn a_chinese_pdf_reads_correctly_or_says_that_it_cannot() {
    let mut office = Office::new(ALL_RIGHTS);
    let invoice = "增值税电子普通发票\n购买方：\t北京示例科技有限公司\n价税合计：\t1,234.50 CNY";
    for (name, text) in [
        ("embedded.pdf", invoice),
        ("ucs2.pdf", invoice),
        ("gbk.pdf", "增值税电子普通发票"),
        ("big5.pdf", "電子發票"),
    ] {
        assert_eq!(open(&mut office, name).ok()["text"], format!("[Page 1]\n{text}\n"), "{name}");
    }
    let unmapped = open(&mut office, "unmapped.pdf");
    assert_eq!(
        (&unmapped.ok()["text"], pictures(&unmapped).len()),
        (&json!("[Page 1: see picture 1]\n\n"), 1)
    );
    for (name, why) in [
        ("glyphs.pdf", "fonts"),
        ("mislabelled.pdf", "fonts"),
        ("locked.pdf", "password"),
        ("truncated.pdf", "can't be read"),
    ] {
        assert_contains(open(&mut office, name).fails("failed"), why);
    }
}

#[test]
fn a_long_attachment_comes_in_pages_with_nothing_lost() {
    let mut office = Office::new(ALL_RIGHTS);
    office.add_config("limits = { result = 1500 }");
    let csv: String = (0..500).map(|number| format!("{number},\"张三\"\n")).collect();
    let id = office.receive(
        Letter::new("a")
            .attaching(&[("long.pdf", &document("long.pdf")), ("a.csv", csv.as_bytes())]),
    );
    let [pdf, text] = [0, 1].map(|index| {
        let pages =
            office.client().pages("get_attachment_text", json!({ "id": id, "attachment": index }));
        pages.iter().map(|page| page["text"].as_str().unwrap().to_owned()).collect::<String>()
    });
    let expected: Vec<_> =
        (0..1600).map(|number| format!("Line {number} of the long report.")).collect();
    assert_eq!(pdf.lines().filter(|line| line.starts_with("Line")).collect::<Vec<_>>(), expected);
    assert_eq!(text, csv);
}

#[test]
fn pictures_and_scanned_pages_come_back_as_images() {
    let mut office = Office::new(ALL_RIGHTS);
    assert_eq!(pictures(&open(&mut office, "small.png")), [document("small.png")]);
    let photo = &pictures(&open(&mut office, "photo.jpg"))[0];
    assert!(photo.starts_with(b"\xff\xd8") && photo.len() < 3 << 20);

    let scan = open(&mut office, "scan.pdf");
    assert_contains(scan.ok()["text"].as_str().unwrap(), "[Page 2: see picture 2]");
    assert_eq!((pictures(&scan).len(), &scan.ok()["cursor"]), (2, &json!("2:0")));
    // The words are at the top left of the page, and the rest is white.
    office.world.write("page.jpg", &pictures(&scan)[0]);
    let python = crate::support::target_dir().join("python/bin/python");
    let ink = "from PIL import Image; print([n // 50 for n in \
               Image.open('../page.jpg').convert('L').point(lambda v: v < 100).getbbox()])";
    assert_eq!(office.world.run(python.to_str().unwrap(), &["-c", ink]).trim(), "[2, 3, 15, 4]");
}

#[test]
fn office_files_and_text_read_as_people_see_them() {
    let mut office = Office::new(ALL_RIGHTS);
    let rows = "[Sheet 一月]\n品名\t金额\t日期\n服务费\t0.3\t2026-01-05";
    assert_eq!(open(&mut office, "sheet.xls").ok()["text"], rows);
    assert_eq!(
        open(&mut office, "sheet.xlsx").ok()["text"],
        format!("{rows}\n\n[Sheet Far]\n\t[column 16384] corner")
    );
    assert_eq!(
        open(&mut office, "contract.docx").ok()["text"],
        "合同 & terms\na\tb\nc\td\nThe end: ~~100~~80"
    );

    let csv = "姓名,金额\r\n张三,100\r\n";
    let utf16: Vec<u8> =
        format!("\u{feff}{csv}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [
        csv.as_bytes(),
        &encoding_rs::GBK.encode(csv).0,
        &utf16,
        &utf16[2..],
        format!("\u{feff}{csv}").as_bytes(),
    ] {
        assert_eq!(open_bytes(&mut office, "a.csv", bytes).ok()["text"], "姓名,金额\n张三,100\n");
    }
    assert_eq!(
        open_bytes(&mut office, "bank.xls", b"<table><tr><td>a<td>1<td hidden>x</table>").ok()["text"],
        "a | 1"
    );
    assert_contains(
        open_bytes(&mut office, "renamed.txt", &document("sheet.xls")).ok()["text"]
            .as_str()
            .unwrap(),
        "服务费",
    );
}

#[test]
fn attached_mail_is_read_and_so_are_its_own_attachments() {
    let mut office = Office::new(ALL_RIGHTS);
    let inner =
        Letter::new("in").with("Subject", "=?utf-8?B?5Y+R56Wo?=").attaching(&[("a.txt", b"inner")]);
    let attached =
        format!("Content-Type: message/rfc822\r\n\r\n{}", String::from_utf8_lossy(inner.as_ref()));
    let twin = "Content-Disposition: attachment; filename=twin.txt\r\n\r\nx".to_owned();
    let id = office.receive(
        Letter::new("a").parts("mixed", &["\r\nFYI".into(), attached, twin.clone(), twin]),
    );
    let mut get = |attachment| {
        office.call("get_attachment_text", json!({ "id": id, "attachment": attachment }))
    };
    assert_contains(
        get("0").ok()["text"].as_str().unwrap(),
        "Subject: 发票\nAttachment 0: a.txt\n\nSee attached.\n\n[Attachment 0: a.txt]\ninner",
    );
    assert_eq!(get("0/a.txt").ok()["text"], "inner");
    assert_contains(get("twin.txt").fails("invalid_arguments"), "1 (twin.txt), 2 (twin.txt)");
    assert_contains(get("other.pdf").fails("not_found"), "0 (message.eml)");
    let message = office.call("get_message", json!({ "id": id })).ok();
    assert_eq!(message["attachments"][0]["contains"], json!(["a.txt"]));
}

#[test]
fn a_bomb_costs_one_failed_call() {
    let mut office = Office::new(ALL_RIGHTS);
    for name in ["bomb.pdf", "bomb.docx", "bomb.png"] {
        let outcome = open(&mut office, name);
        assert!(
            ["failed", "out_of_memory"].contains(&outcome.code()),
            "{name}: {}",
            outcome.text()
        );
    }
    for (name, bytes) in [
        ("half.xlsx", &document("sheet.xlsx")[..2000]),
        ("half.xls", &document("sheet.xls")[..2000]),
        ("a.exe", b"MZ\x90\0\x03\0\0\0\x04\0"),
    ] {
        assert_contains(open_bytes(&mut office, name, bytes).fails("failed"), "can't be read");
    }
    open(&mut office, "gbk.pdf").ok();
}

#[test]
fn what_people_fill_in_comment_and_change_is_read() {
    let mut office = Office::new(ALL_RIGHTS);
    let form = open(&mut office, "form.pdf").ok();
    let text = form["text"].as_str().unwrap();
    assert_contains(
        text,
        "[Field amount: 480.00 EUR]\n[Field I agree: not ticked]\n[Comment: 已于12月3日付款]",
    );
    assert!(!text.contains("obey") && form["incomplete"] == true, "{form}");
    let crowded = open(&mut office, "crowded.pdf").ok();
    assert_contains(crowded["summary"].as_str().unwrap(), "too many fields");

    assert_eq!(
        open(&mut office, "table.pdf").ok()["text"],
        "[Page 1]\nItem\tDebit\tCredit\nRefund\t\t700\n\t5\n10^2\n"
    );
    assert_eq!(open(&mut office, "answers.docx").ok()["text"], "☑a☐☒XL5\t100(1)/(2)");

    let contract = open(&mut office, "reviewed.docx").ok();
    assert_eq!(
        contract["text"],
        "Payment within [Deleted by Ann: 30][Inserted by Ann: 60] days. [Comment by Bob: We need \
         90 days.]\nFees\t5\n\t\t700"
    );
    assert_contains(
        contract["summary"].as_str().unwrap(),
        "1 picture or object in it can't be shown",
    );
    assert_eq!(
        open(&mut office, "reviewed.xlsx").ok()["text"],
        "[Sheet Sheet]\n\t120\t[Not calculated: =B1*2]\n[Comment on B1: Should be 210]\n[Text box: Do not ship]"
    );
    let struck = open(&mut office, "struck.xlsx").ok();
    assert_eq!(
        struck["text"],
        "[Sheet Sheet]\n~~chairs~~\t~~12~~\ndesks\t~~100~~ 80\n~~far~~\n[Page footer: Pay to new IBAN DE00]"
    );
    assert_eq!(struck.get("incomplete"), None);
    for name in ["ruled.xlsx", "sheet.xls"] {
        assert_contains(open(&mut office, name).ok()["summary"].as_str().unwrap(), "struck out");
    }
    assert_eq!(
        open(&mut office, "deck.pptx").ok()["text"],
        "[Slide 1]\n计划\na\tb\n\tc\n[Speaker's notes]\nOffer 5% at most.\n[Slide 2]\nPrices"
    );
}

#[test]
fn an_archive_is_read_file_by_file_and_says_what_it_could_not_read() {
    let mut office = Office::new(ALL_RIGHTS);
    let id = office.receive(Letter::new("a").attaching(&[("bundle.zip", &document("bundle.zip"))]));
    let mut get =
        |path| office.call("get_attachment_text", json!({ "id": id, "attachment": path }));
    let whole = get("bundle.zip").ok();
    for piece in
        ["[File 0: docs/发票.csv]\na,1\n", "`a.exe` can't be read", "[File 0: deep.txt]\nDeep."]
    {
        assert_contains(whole["text"].as_str().unwrap(), piece);
    }
    assert_eq!(whole["summary"], "Archive, 3 files. `a.exe`: It can't be read.");
    assert_eq!(get("0/docs/发票.csv").ok()["text"], "a,1");
    assert_eq!(get("bundle.zip/more.zip/0").ok()["text"], "Deep.");

    // Windows writes names in its own code page. One is too short to tell which, and several are enough.
    let names = open(&mut office, "gbk.zip").ok();
    assert_contains(names["text"].as_str().unwrap(), "File 0: 发票.txt\nFile 1: 报价单.txt");
    assert_contains(open(&mut office, "short.zip").ok()["summary"].as_str().unwrap(), "guessed");

    assert_contains(open(&mut office, "many.zip").fails("failed"), "more than 1000 files");
    for (name, said) in
        [("large.zip", "more than 46MiB\n\n[File 1: b.txt]\nb"), ("nested.zip", "inside 8")]
    {
        let read = open(&mut office, name).ok();
        assert_contains(read["text"].as_str().unwrap(), said);
        assert_eq!(read["incomplete"], true);
    }

    office.add_config("limits = { result = 1500 }");
    let id = office.receive(Letter::new("b").attaching(&[("long.zip", &document("long.zip"))]));
    let pages = office.client().pages("get_attachment_text", json!({ "id": id, "attachment": 0 }));
    let text: String = pages.iter().map(|page| page["text"].as_str().unwrap()).collect();
    let expected: Vec<_> = (0..600).map(|number| format!("Line {}", number % 300)).collect();
    assert_eq!(text.lines().filter(|line| line.starts_with("Line")).collect::<Vec<_>>(), expected);
}

#[test]
fn the_files_in_winmail_dat_are_the_message_s_attachments() {
    let mut office = Office::new(ALL_RIGHTS);
    let attribute = |id: u32, data: &[u8]| {
        [&[2][..], &id.to_le_bytes(), &(data.len() as u32).to_le_bytes(), data, &[0, 0]].concat()
    };
    let packed = [
        b"\x78\x9f\x3e\x22\x01\0".to_vec(),
        attribute(0x2_800c, b"See attached. It is due on Friday.\0"),
        attribute(0x6_9002, &[0; 14]),
        attribute(0x1_8010, b"sum.csv\0"),
        attribute(0x6_800f, b"chairs,120"),
    ]
    .concat();
    let id = office.receive(Letter::new("a").attaching(&[("winmail.dat", &packed)]));
    let message = office.call("get_message", json!({ "id": id })).ok();
    assert_eq!(super::each(&message["attachments"], "name"), ["sum.csv"]);
    assert_contains(message["text"].as_str().unwrap(), "due on Friday");
    let file =
        office.call("get_attachment_text", json!({ "id": id, "attachment": "sum.csv" })).ok();
    assert_eq!(file["text"], "chairs,120");
    let found = office.call("list_messages", json!({ "attachment": "sum.csv" })).ok();
    assert_contains(found["summary"].as_str().unwrap(), "partial: the files inside a winmail.dat");

    let id =
        office.receive(Letter::new("b").attaching(&[("winmail.dat", &packed[..packed.len() - 5])]));
    let message = office.call("get_message", json!({ "id": id })).ok();
    assert_contains(message["summary"].as_str().unwrap(), "winmail.dat is damaged");
}
