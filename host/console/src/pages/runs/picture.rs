//! A run's steps, each below those that it waits for.

use std::collections::HashMap;

use haft_types::text;
use haft_workflow::Run;
use maud::{Markup, html};

use crate::layout::tone;

const WIDTH: f64 = 112.0;
const HEIGHT: f64 = 38.0;
const COLUMN: f64 = WIDTH + 16.0;
const ROW: f64 = HEIGHT + 24.0;

pub(super) fn of(run: &Run) -> Markup {
    let Ok(plan) = run.plan() else { return html! {} };
    let steps: Vec<_> = plan.outline();
    let mut rows: Vec<Vec<usize>> =
        vec![Vec::new(); steps.iter().map(|step| step.depth + 1).max().unwrap_or(0)];
    steps.iter().enumerate().for_each(|(index, step)| rows[step.depth].push(index));
    let width = rows.iter().map(Vec::len).max().unwrap_or(0) as f64 * COLUMN + COLUMN;

    // Within a row, a step goes under the middle of those that it needs, so that few lines cross.
    let mut xs = vec![0.0_f64; steps.len()];
    for row in &mut rows {
        let middle = |index: &usize| {
            steps[*index].needs.iter().map(|need| xs[*need]).sum::<f64>()
                / steps[*index].needs.len().max(1) as f64
        };
        row.sort_by(|a, b| middle(a).total_cmp(&middle(b)));
        let left = (width - (row.len() as f64 - 1.0) * COLUMN) / 2.0;
        row.iter().enumerate().for_each(|(place, index)| xs[*index] = left + place as f64 * COLUMN);
    }
    let top = |index: usize| 2.0 + steps[index].depth as f64 * ROW;
    let line = |from: usize, to: usize| {
        let x1 = xs[from];
        let y1 = top(from) + HEIGHT;
        let x2 = xs[to];
        let y2 = top(to);
        // One that passes a row bends round it.
        let bend = if y2 - y1 < ROW {
            0.0
        } else if x1 + x2 < width {
            -COLUMN * 0.9
        } else {
            COLUMN * 0.9
        };
        format!("M{x1} {y1}C{} {} {} {} {x2} {y2}", x1 + bend, y1 + 14.0, x2 + bend, y2 - 14.0)
    };
    let whole = run.records.iter().filter(|record| record.item.is_none());
    // A list's own record comes only when all its items are through.
    let records: HashMap<_, _> = run
        .records
        .iter()
        .filter(|record| !record.state.is_through())
        .chain(whole)
        .map(|record| (&*record.step, record))
        .collect();
    html! {
        .scroll {
            svg.dag width=(width) height=(rows.len() as f64 * ROW - 20.0) role="group" aria-label="The steps" {
                @for (index, step) in steps.iter().enumerate() { @for need in &step.needs { path d=(line(*need, index)) {} } }
                @for (index, step) in steps.iter().enumerate() {
                    @let record = records.get(step.name);
                    @let state = record.map_or("not begun", |record| run.state_of(record));
                    @let fell_back = record.is_some_and(|record| record.flags.iter().any(|flag| flag.kind == "fallback"));
                    a class=(if fell_back { "warn" } else { tone(state) }) href=[record.map(|_| format!("/console/runs/{}/steps/{}", run.row.id, step.name))] {
                        title { (step.name) }
                        rect x=(xs[index] - WIDTH / 2.0) y=(top(index)) width=(WIDTH) height=(HEIGHT) rx="7" {}
                        text x=(xs[index]) y=(top(index) + 16.0) { (text::clip(step.name, 14)) tspan x=(xs[index]) dy="14" { @if fell_back { "fallback" } @else { (state) } } }
                    }
                }
            }
        }
    }
}
