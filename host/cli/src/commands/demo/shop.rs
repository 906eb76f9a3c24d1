//! A sample shop with a planted cause. Its numbers are made up, and the same every time.

use std::{fmt::Write, fs, io, path::Path};

use jiff::{ToSpan, civil::date};

pub const CONFIG: &str = include_str!("shop.toml");

const REGIONS: [(&str, f64); 4] = [("north", 1.0), ("south", 1.3), ("east", 0.8), ("west", 0.9)];
const DEVICES: [(&str, f64); 2] = [("mobile", 1.4), ("desktop", 1.0)];
const CHANNELS: [(&str, f64); 3] = [("search", 1.2), ("ads", 1.0), ("email", 0.5)];

/// From 0 up to 1.
pub fn random(state: &mut u64) -> f64 {
    *state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
    (*state >> 11) as f64 / (1_u64 << 53) as f64
}

/// Never overwrites.
pub fn write_data(dir: &Path) -> io::Result<()> {
    let mut traffic = String::from("day,region,device,channel,visits,carts\n");
    let mut orders = String::from("ordered_at,region,device,channel,status,amount\n");
    let mut state = 1;
    let groups = REGIONS.iter().flat_map(|region| {
        DEVICES.iter().flat_map(move |device| CHANNELS.map(|channel| (region, device, channel)))
    });
    for day in date(2026, 1, 1).series(1.day()).take(90) {
        for ((region, a), (device, b), (channel, c)) in groups.clone() {
            let visits = (200.0 * a * b * c * (0.9 + 0.2 * random(&mut state))) as usize;
            let carts = (0..visits).filter(|_| random(&mut state) < 0.12).count();
            let _ = writeln!(traffic, "{day},{region},{device},{channel},{visits},{carts}");
            let is_broken = day >= date(2026, 3, 9) && (*region, *device) == ("south", "mobile");
            for _ in 0..(0..carts)
                .filter(|_| random(&mut state) < if is_broken { 0.1 } else { 0.4 })
                .count()
            {
                let [minute, amount, luck] =
                    [1440.0, 90.0, 1.0].map(|most| random(&mut state) * most);
                let status = if luck < 0.04 { "refunded" } else { "paid" };
                let minute = minute as u32;
                let _ = writeln!(
                    orders,
                    "{day} {:02}:{:02},{region},{device},{channel},{status},{:.2}",
                    minute / 60,
                    minute % 60,
                    10.0 + amount
                );
            }
        }
    }
    create(&dir.join("traffic.csv"), &traffic)
        .and_then(|()| create(&dir.join("orders.csv"), &orders))
}

pub fn create(path: &Path, text: &str) -> io::Result<()> {
    io::Write::write_all(&mut fs::File::create_new(path)?, text.as_bytes())
}
