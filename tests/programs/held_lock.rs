//! held_lock.c with Rust's Mutex. It takes the same arguments, and prints the same.
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

const THREADS: u64 = 3;
const LONG: Duration = Duration::from_millis(10);
const LONG_PERIOD_MICROSECONDS: u64 = 50_000;

struct Hold {
    asked: Instant,
    got: Instant,
    released: Instant,
    is_long: bool,
}

struct Ledger {
    brief: Duration,
    sleeps: bool,
    mutex: Mutex<Vec<Hold>>,
}

#[inline(never)]
fn work(ledger: &Ledger, holds: &mut Vec<Hold>, asked: Instant, is_long: bool) {
    let got = Instant::now();
    if is_long && ledger.sleeps {
        thread::sleep(LONG);
    }
    while got.elapsed() < if is_long { LONG } else { ledger.brief } {}
    holds.push(Hold { asked, got, released: Instant::now(), is_long });
}

#[inline(never)]
fn hold_long(ledger: &Ledger, asked: Instant) {
    work(ledger, &mut ledger.mutex.lock().unwrap(), asked, true);
}

#[inline(never)]
fn hold_briefly(ledger: &Ledger, asked: Instant) {
    work(ledger, &mut ledger.mutex.lock().unwrap(), asked, false);
}

fn random_microseconds(seed: &mut u64, below: u64) -> Duration {
    *seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
    Duration::from_micros((*seed >> 33) % below)
}

fn worker(ledger: &Ledger, deadline: Instant, mut seed: u64) {
    let mut next_long = None;
    while Instant::now() < deadline {
        let time = Instant::now();
        if next_long.map_or(false, |next| time > next) {
            hold_long(ledger, time);
        } else {
            hold_briefly(ledger, time);
        }
        if next_long.map_or(true, |next| time > next) {
            next_long = Some(time + random_microseconds(&mut seed, 2 * THREADS * LONG_PERIOD_MICROSECONDS));
        }
        thread::sleep(random_microseconds(&mut seed, 2 * ledger.brief.as_micros() as u64 + 1));
    }
}

fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    let deadline = Instant::now() + Duration::from_secs_f64(arguments[1].parse().unwrap());
    let ledger = Arc::new(Ledger {
        brief: Duration::from_micros(arguments[2].parse().unwrap()),
        sleeps: arguments.len() > 3,
        mutex: Mutex::new(Vec::with_capacity(1 << 20)),
    });
    let threads: Vec<_> = (0..THREADS)
        .map(|seed| {
            let ledger = ledger.clone();
            thread::spawn(move || worker(&ledger, deadline, seed))
        })
        .collect();
    threads.into_iter().for_each(|thread| thread.join().unwrap());
    let holds = ledger.mutex.lock().unwrap();
    let (mut waited, mut caused) = (0, [0, 0]);
    for (index, hold) in holds.iter().enumerate() {
        waited += (hold.got - hold.asked).as_nanos();
        for other in holds[..index].iter().rev().take_while(|other| other.released > hold.asked) {
            caused[other.is_long as usize] += (other.released - other.got.max(hold.asked)).as_nanos();
        }
    }
    println!(r#"{{"holds": {}, "wait_ns": {}, "brief_ns": {}, "long_ns": {}}}"#, holds.len(), waited, caused[0], caused[1]);
}
