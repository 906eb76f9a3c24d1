//! What a column is for, going by its name and a sample of its values.

use std::collections::BTreeSet;

use haft_types::{Mask, Personal};
use serde_json::Value;

use crate::{mask::Cover, moment::Moment, sql::plain_name};

/// A column with more values than this in the sample is no dimension.
const MAX_VALUES: usize = 100;

const TIMES: &str = "at time date day ts timestamp min minute month quarter year period created 日期 时间 年份 月份";
const CODES: &str = "id code no nr num number zip plz cep year month week weekday day hour quarter version \
                     sku ean upc isbn key rank floor index lat latitude lon lng longitude 编号 邮编 单号 序号";
/// A column with just such a name has the thing's number, if its values are whole.
const THINGS: &str = "invoice order receipt ticket booking transaction account customer user employee \
                      product item store shop branch dept station sensor device room plant 订单 门店";
/// As in `ordernumber` and `postcode`.
const CODE_ENDINGS: [&str; 3] = ["number", "code", "zip"];
/// What is held at a moment, and so doesn't add up over time.
const BALANCES: &str = "balance saldo kontostand stock inventory onhand hand headcount outstanding cumulative \
                        running ytd mtd odometer population followers subscribers mrr arr 余额 库存 结余 累计";
/// What doesn't add up at all.
const LEVELS: &str = "price preis rate score rating age percent percentage pct ratio latency temp temperature \
                      temperatur tmax tmin tavg celsius fahrenheit humidity pressure speed level height altitude \
                      avg average mean median max min per unit open close high low msrp margin share ctr \
                      utilization voltage occupancy capacity dewp dewpoint pres clouds pm2 pm25 pm10 aqi \
                      density concentration visibility yield 单价 价格 温度 湿度 率 均";
/// With one of these, a price is that of a whole line.
const TOTALS: &str = "ext extended total line subtotal amount sum gesamt 总 金额";
/// What a balance is kept for.
const HOLDERS: &str =
    "account konto warehouse store shop sku product item location currency department 账户 仓库";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Use {
    Time,
    Dimension,
    Amount,
    Level,
    Balance,
    Masked(&'static str),
    Nothing,
}

/// Whether a column's name has one of these words. `unitPrice` has two.
fn says(column: &str, words: &str) -> bool {
    let mut spaced = String::new();
    for letter in column.chars() {
        if letter.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(letter);
    }
    let name = plain_name(&spaced);
    // A long word is known even where an import has run it together with another.
    let is_in = |word: &str| {
        name.split('_').any(|own| own == word || (word.len() >= 5 && own.ends_with(word)))
    };
    words
        .split_whitespace()
        .any(|word| if word.is_ascii() { is_in(word) } else { name.contains(word) })
}

pub(super) fn is_holder(column: &str) -> bool {
    says(column, HOLDERS)
}

pub(super) fn use_of(column: &str, values: &[&Value]) -> Use {
    let texts: Vec<_> = values
        .iter()
        .map(|value| value.as_str().map_or_else(|| value.to_string(), String::from))
        .collect();
    let most = |test: &dyn Fn(&str) -> bool| {
        texts.iter().filter(|text| test(text)).count() * 10 > texts.len() * 8
    };
    let is_number = values.iter().all(|value| value.is_number());
    let distinct = texts.iter().collect::<BTreeSet<_>>().len();

    if most(&|text| Moment::parse(text).is_some() || Moment::readings(text) != [None; 2])
        && (says(column, TIMES) || !most(&|text| text.parse::<f64>().is_ok()))
    {
        return Use::Time;
    }
    for (kind, word, names) in [
        (Personal::Email, "email", "email 邮箱"),
        (Personal::Id, "id", "ssn passport 身份证"),
        (Personal::Phone, "phone", "phone mobile tel 手机 电话"),
    ] {
        let mut cover = Cover::default();
        cover.add(&Mask::Within(vec![kind]), false);
        // `mobile_visits` counts something.
        let is_long = !is_number || most(&|text| text.len() >= 7);
        if (says(column, names) && is_long)
            || (!is_number && most(&|text| cover.apply(text).is_some()))
        {
            return Use::Masked(word);
        }
    }
    let name = plain_name(column);
    // `number_of_guests` is an amount, and `paid` no id.
    let counts = name.contains("_of_") || name.starts_with("num_");
    let is_whole = texts.iter().all(|text| !text.contains('.'));
    let is_id =
        name.ends_with("id") && is_whole && !name.ends_with("paid") && !name.ends_with("bid");
    let is_code = !counts
        && (says(column, CODES)
            || is_id
            || (is_whole && THINGS.split_whitespace().any(|thing| thing == name))
            || CODE_ENDINGS.iter().any(|end| name.ends_with(end))
            || name.starts_with("postal"));
    let is_zero_padded = |text: &str| !is_number && text.starts_with('0') && !text.contains('.');
    let is_numeric = most(&|text| text.parse::<f64>().is_ok() && !is_zero_padded(text));
    match () {
        () if is_numeric && says(column, BALANCES) && !says(column, LEVELS) && !is_code => {
            Use::Balance
        }
        () if is_numeric && says(column, LEVELS) && !says(column, TOTALS) && !is_code => Use::Level,
        () if is_numeric && !is_code && says(column, "avg average mean median per 均") => {
            Use::Level
        }
        () if is_numeric && !is_code => Use::Amount,
        () if (1..=MAX_VALUES).contains(&distinct) && (distinct < values.len() || !is_code) => {
            Use::Dimension
        }
        () => Use::Nothing,
    }
}
