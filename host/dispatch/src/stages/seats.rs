//! A semaphore whose size can change while it is in use.

use std::sync::{Arc, Mutex};

use haft_types::lock;
use tokio::sync::Semaphore;

pub(crate) struct Seats {
    free: Semaphore,
    count: Mutex<Count>,
}

struct Count {
    size: usize,
    /// Seats that are taken, and are removed when they are given up.
    surplus: usize,
}

/// Dropping it gives the seat up.
pub(crate) struct Seat(Arc<Seats>);

impl Seats {
    pub(crate) fn new(size: usize) -> Arc<Self> {
        Arc::new(Self { free: Semaphore::new(size), count: Mutex::new(Count { size, surplus: 0 }) })
    }

    /// First come, first served.
    pub(crate) async fn take(self: &Arc<Self>) -> Seat {
        loop {
            // It is never closed.
            if let Ok(permit) = self.free.acquire().await {
                permit.forget();
            }
            let mut count = lock(&self.count);
            if count.surplus == 0 {
                return Seat(self.clone());
            }
            // This one was handed out just before the seats were made fewer.
            count.surplus -= 1;
        }
    }

    pub(crate) fn resize(&self, size: usize) {
        let mut count = lock(&self.count);
        let existing = count.size + count.surplus;
        self.free.add_permits(size.saturating_sub(existing));
        let too_many = existing.saturating_sub(size);
        *count = Count { size, surplus: too_many - self.free.forget_permits(too_many) };
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut count = lock(&self.0.count);
        match count.surplus {
            0 => self.0.free.add_permits(1),
            _ => count.surplus -= 1,
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn random_resizing_gives_a_seat_exactly_when_fewer_are_taken_than_there_are() {
        haft_random::cases(500, |random| {
            let mut size = 1 + random.index(5);
            let seats = Seats::new(size);
            let mut taken = Vec::new();
            for _ in 0..100 {
                match random.index(4) {
                    0 => {
                        size = 1 + random.index(5);
                        seats.resize(size);
                    }
                    1 => drop(taken.pop()),
                    _ => {
                        let seat = seats.take().now_or_never();
                        assert_eq!(seat.is_some(), taken.len() < size);
                        taken.extend(seat);
                    }
                }
            }
        });
    }
}
