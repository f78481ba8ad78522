// Atomics behind an Arc.
// Expect false: Stats.rx Stats.tx
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::Arc;
use std::time::{Duration, Instant};

extern "C" {
    fn sched_setaffinity(pid: i32, size: usize, mask: *const u64) -> i32;
}

#[derive(Default)]
#[repr(align(64))]
struct Stats {
    rx: AtomicU64,
    tx: AtomicU64,
}

#[inline(never)]
fn work(stats: &Stats, thread: u32) {
    for _ in 0..2000 {
        if thread == 0 { &stats.rx } else { &stats.tx }.fetch_add(1, Relaxed);
    }
}

fn main() {
    let stats = Arc::new(Stats::default());
    let milliseconds = std::env::args().nth(1).map_or(1000, |text| text.parse().unwrap());
    let end = Instant::now() + Duration::from_millis(milliseconds);
    std::thread::scope(|scope| {
        for thread in 0..2 {
            let stats = stats.clone();
            scope.spawn(move || {
                unsafe { sched_setaffinity(0, 8, &(1 << thread)) };
                while Instant::now() < end {
                    work(&stats, thread);
                }
            });
        }
    });
}
