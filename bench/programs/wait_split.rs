//! The same as wait_split.c.
use std::hint::black_box;
use std::time::{Duration, Instant};

macro_rules! wait {
    ($name:ident, $microseconds:expr) => {
        #[no_mangle]
        #[inline(never)]
        fn $name() {
            std::thread::sleep(Duration::from_micros($microseconds));
            black_box(0);
        }
    };
}
wait!(wait_50us, 50);
wait!(wait_200us, 200);
wait!(wait_1ms, 1000);
wait!(wait_10ms, 10000);

const PR_SET_TIMERSLACK: i32 = 29;
const CLOCK_THREAD_CPUTIME_ID: i32 = 3;

extern "C" {
    fn prctl(option: i32, ...) -> i32;
    fn clock_gettime(clock: i32, time: *mut [i64; 2]) -> i32;
    fn random() -> i64;
}

fn cpu_time() -> i64 {
    let mut time = [0; 2];
    unsafe { clock_gettime(CLOCK_THREAD_CPUTIME_ID, &mut time) };
    time[0] * 1_000_000_000 + time[1]
}

fn main() {
    let mut waits: [(&str, fn(), i64); 4] =
        [("wait_50us", wait_50us, 0), ("wait_200us", wait_200us, 0), ("wait_1ms", wait_1ms, 0), ("wait_10ms", wait_10ms, 0)];
    let end = Instant::now() + Duration::from_secs_f64(std::env::args().nth(1).unwrap().parse().unwrap());
    unsafe { prctl(PR_SET_TIMERSLACK, 1u64) };
    while Instant::now() < end {
        let (_, call, waited) = &mut waits[match unsafe { random() } % 261 {
            0..=199 => 0,
            200..=249 => 1,
            250..=259 => 2,
            _ => 3,
        }];
        let (cpu_before, began) = (cpu_time(), Instant::now());
        call();
        *waited += began.elapsed().as_nanos() as i64 - (cpu_time() - cpu_before);
        let busy_until = Instant::now() + Duration::from_nanos(unsafe { random() } as u64 % 40000);
        while Instant::now() < busy_until {}
    }
    for (name, _, waited) in waits {
        println!("waited\t{name}\t{waited}");
    }
}
