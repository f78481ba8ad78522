//! lock_kinds.c with the locks of Rust.
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex, RwLock};
use std::thread::{self, sleep};
use std::time::Duration;

struct Cache {
    entries: Mutex<Vec<u64>>,
    index: RwLock<u64>,
}

static GLOBAL: Mutex<u64> = Mutex::new(0);

#[inline(never)]
fn keep(holds: &AtomicU32) {
    holds.fetch_add(1, SeqCst);
    sleep(Duration::from_millis(60));
}

macro_rules! scene {
    ($hold:ident, $wait:ident, $cache:ident, $holder:expr, $waiter:expr) => {
        #[inline(never)]
        fn $hold($cache: &Cache, holds: &AtomicU32) {
            let _guard = $holder.unwrap();
            keep(holds);
        }
        #[inline(never)]
        fn $wait($cache: &Cache) {
            drop($waiter.unwrap());
        }
    };
}

scene!(hold_global, wait_global, _cache, GLOBAL.lock(), GLOBAL.lock());
scene!(hold_entries, wait_entries, cache, cache.entries.lock(), cache.entries.lock());
scene!(hold_index, wait_index, cache, cache.index.write(), cache.index.read());

macro_rules! play {
    ($cache:ident, $hold:ident, $wait:ident) => {{
        let cache = $cache.clone();
        thread::spawn(move || {
            let holds = AtomicU32::new(0);
            for round in 0.. {
                thread::scope(|scope| {
                    scope.spawn(|| {
                        while holds.load(SeqCst) == round {
                            sleep(Duration::from_millis(1));
                        }
                        $wait(&cache);
                    });
                    $hold(&cache, &holds);
                });
            }
        })
    }};
}

fn main() {
    let cache = Arc::new(Cache { entries: Mutex::new(vec![]), index: RwLock::new(0) });
    play!(cache, hold_global, wait_global);
    play!(cache, hold_entries, wait_entries);
    play!(cache, hold_index, wait_index);
    let (idle, work_came) = (Mutex::new(()), Condvar::new());
    // After two notifications, its futex has the value that a contended mutex has.
    work_came.notify_one();
    work_came.notify_one();
    loop {
        drop(work_came.wait_timeout(idle.lock().unwrap(), Duration::from_millis(10)));
    }
}
