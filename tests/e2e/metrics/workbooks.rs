//! Workbooks, as two libraries write them.

use serde_json::json;

use super::{
    imports::{assert_clean, everything, with_table, world},
    question,
};
use crate::support::{World, assert_contains, target_dir};

/// In `script`, `data` has the rows of the clean file.
fn python(world: &World, script: &str) {
    let start = "import datetime as d, openpyxl, xlwt
data = [['At', 'Region', 'Shop', 'Amount'], [d.date(2026, 1, 5), '华北', '007', 1234.5],
        [d.datetime(2026, 1, 25, 23, 59), 'NA', '010', '-20']]
def xlsx(sheets, merged=()):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows: sheet.append(row)
    for area in merged: sheet.merge_cells(area)
    book.save('../t.xlsx')
";
    let program = target_dir().join("python/bin/python");
    world.run(program.to_str().unwrap(), &["-c", &format!("{start}{script}")]);
}

#[test]
fn the_sheet_with_the_data_is_found_beside_notes_and_a_pivot_table() {
    let world = world();
    python(
        &world,
        "xlsx({'Notes': [['Ask Ann.']], '一月': [['Sales'], []] + data + [['合计', None, None, 1214.5]],
      'Pivot': [['Row Labels', 'Sum of Amount'], ['NA', -20], ['Grand Total', -20]]})",
    );
    assert_clean(&mut with_table(&world, "'t.xlsx'"), "one table");

    python(&world, "xlsx({'Sheet': data[:2], '一月': data})");
    assert_clean(&mut with_table(&world, "{ file = 't.xlsx', sheet = '一月' }"), "a named sheet");
    let refusal = with_table(&world, "'t.xlsx'").call("query", everything());
    assert_contains(refusal.fails("failed"), "a `sheet`: Sheet, 一月");
}

#[test]
fn an_xls_file_is_read_like_an_xlsx_file() {
    let world = world();
    python(
        &world,
        "book = xlwt.Workbook()
sheet, date = book.add_sheet('Sales'), xlwt.easyxf(num_format_str='YYYY-MM-DD')
for y, row in enumerate(data):
    for x, value in enumerate(row): sheet.write(y, x, value, date if x == 0 else xlwt.easyxf())
book.save('../t.xls')",
    );
    assert_clean(&mut with_table(&world, "'t.xls'"), "xls");
}

#[test]
fn a_merged_label_is_in_each_row_and_a_merged_amount_counts_once() {
    let world = world();
    python(
        &world,
        "xlsx({'Sales': [data[0], [d.date(2026, 1, 5), 'north', 7, 10], [None, None, None, 20],
      [d.date(2026, 1, 6), 'south', 8, 5], [d.date(2026, 1, 7), 'south', 9, None]]},
     ['A2:A3', 'B2:B3', 'C2:C3', 'D4:D5'])",
    );
    let asked = question("sales", json!({ "group_by": ["region", "shop"] }));
    let answer = with_table(&world, "'t.xlsx'").call("query", asked).ok();
    assert_eq!(answer["rows"][0], json!({ "region": "north", "shop": "7", "value": 30 }));
    assert_eq!(answer["total"], 35);
}
